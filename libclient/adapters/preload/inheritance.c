#include "libclient/adapters/preload/inheritance.h"

#include <limits.h>

#include "libclient/core/settings.h"
#include "libclient/core/switches.h"
#include "shm/base/text.h"
#include "shm/base/util.h"
#include "shm/format/names.h"

#define PRELOADS "LD_PRELOAD="
#define SWITCH "AFTERLOG_KEEP_PRELOAD="
/* The caller may be on a small stack, as a child of vfork or a signal handler is. */
#define ROOM_WORDS_MAX 2048

static char ours[2 * PATH_MAX]; /* each after a colon */

void inheritance_start(void) {
    struct text list = text_over(ours, sizeof ours);
    for (const char *next = variable("LD_PRELOAD"); next && *next; next += strspn(next, " :")) {
        size_t length = strcspn(next, " :");
        if (memmem(next, length, "/" ADAPTER_PREFIX, strlen("/" ADAPTER_PREFIX))) {
            text_append(&list, ":");
            text_append_bytes(&list, next, length);
        }
        next += length;
    }
    if (list.cut)
        *ours = '\0';
}

/* The entry to amend, or NULL. One that is unset or empty asks for no preloading at all. */
static const char *find_replaced(char *const *environment, size_t *count) {
    const char *preloads = NULL;
    bool is_of_run = false;
    for (*count = 0; *ours && environment && environment[*count]; ++*count) {
        const char *entry = environment[*count];
        if (starts_with(entry, SWITCH) && !switch_parse(entry + strlen(SWITCH)))
            return NULL;
        preloads = starts_with(entry, PRELOADS) ? entry : preloads;
        is_of_run |= starts_with(entry, "AFTERLOG_");
    }
    return is_of_run && preloads && preloads[strlen(PRELOADS)] && !strstr(preloads, ADAPTER_PREFIX)
               ? preloads
               : NULL;
}

size_t inheritance_room(char *const *environment) {
    size_t count;
    const char *preloads = find_replaced(environment, &count);
    size_t words = preloads ? count + 2 + (strlen(preloads) + strlen(ours)) / sizeof(char *) : 1;
    return words <= ROOM_WORDS_MAX ? words : 1;
}

char *const *inheritance_amend(char *const *environment, char **room, size_t words) {
    size_t count;
    const char *preloads = words > 1 ? find_replaced(environment, &count) : NULL;
    if (!preloads || count + 1 >= words)
        return environment;
    /* Ours go last, since an allocator must be first. */
    struct text entry = text_over((char *)(room + count + 1), (words - count - 1) * sizeof *room);
    text_append(&entry, preloads);
    text_append(&entry, ours);
    for (size_t i = 0; i <= count; i++)
        room[i] = environment[i] == preloads ? entry.data : environment[i];
    return entry.cut ? environment : room;
}
