#include "libclient/core/variables.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "shm/base/util.h"
#include "shm/job/slurm.h"

static struct {
    uint32_t size;
    uint32_t omitted;
    char entries[ENVIRONMENT_ENTRIES_MAX];
} selected;

static bool add(const char *entry, size_t length) {
    if (length >= sizeof selected.entries - selected.size)
        return false;
    memcpy(selected.entries + selected.size, entry, length);
    selected.size += length + 1;
    return true;
}

void variables_select(void) {
    /* The first call may come from a small signal stack of the program's. */
    static struct environment_list list;
    if (getauxval(AT_SECURE) || !environ)
        return;
    environment_list_read(settings.socket, &list);
    for (char **entry = environ; *entry; entry++) {
        size_t name_length = strcspn(*entry, "=");
        if (name_length && (*entry)[name_length] &&
            environment_list_has(list.names, *entry, name_length) && !add(*entry, strlen(*entry)) &&
            !add(*entry, name_length))
            selected.omitted++;
    }
    /* Last, so that a long list of nodes takes no room from the listed variables. */
    for (char **entry = environ; *entry; entry++) {
        size_t name_length = strcspn(*entry, "=");
        if (environment_list_has(LAUNCH_VARIABLES, *entry, name_length) &&
            !environment_list_has(list.names, *entry, name_length))
            add(*entry, strlen(*entry));
    }
}

static void fill(void *shared) {
    struct environment_chunk *chunk = shared;
    chunk->size = selected.size;
    chunk->omitted = selected.omitted;
    memcpy(chunk + 1, selected.entries, selected.size);
}

void variables_mirror(void) {
    if (selected.size || selected.omitted)
        segment_add_chunk(CHUNK_ENVIRONMENT, sizeof(struct environment_chunk) + selected.size,
                          fill);
}
