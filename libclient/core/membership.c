#include "libclient/core/membership.h"

#include <stdlib.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/core/link.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"

#define SPAWN_ARGUMENT "--multiprocessing-fork"

/* As the process was before it first joined. */
static struct {
    pid_t pid;
    struct placement place;
    bool is_spawned;
} launched;

static bool is_same_place(const struct placement *a, const struct placement *b) {
    return a->launch.key == b->launch.key && a->rank == b->rank;
}

/* A child of fork needs nothing. A program would read the variables, which the script may have set,
 * and then take itself for a rank. */
static void tell_children(const struct placement *place) {
    struct placement by_variables;
    placement_read(&by_variables);
    if (is_same_place(place, &launched.place) && is_same_place(place, &by_variables))
        return;
    char value[PLACE_TEXT_SIZE];
    placement_format(place, value);
    setenv(PLACE_VARIABLE, value, true);
}

bool membership_join(const struct torch_world *world) {
    struct segment_header *header = process_is_known() ? process_segment() : NULL;
    if (!header)
        return false;
    if (launched.pid != getpid()) {
        launched.pid = getpid();
        launched.place = settings.place;
        launched.is_spawned =
            (header->flags & SEGMENT_FLAG_FORKED) ||
            memmem(header->command, sizeof header->command, SPAWN_ARGUMENT, sizeof SPAWN_ARGUMENT);
    }
    struct placement place = launched.place;
    struct guard guard;
    if (!placement_join(&place, world, launched.is_spawned) || !guard_lock(&guard))
        return false;
    process_become_rank();
    settings.place = place;
    segment_describe_place(header);
    uint32_t former = SEGMENT_FLAG_FORKED | SEGMENT_FLAG_HELPER | SEGMENT_FLAG_LEFT;
    __atomic_fetch_or(&header->flags, SEGMENT_FLAG_JOINED_TORCH, __ATOMIC_RELAXED);
    __atomic_fetch_and(&header->flags, ~former, __ATOMIC_RELAXED);
    guard_unlock(&guard);
    link_notify(MESSAGE_JOINED);
    tell_children(&place);
    return true;
}

void membership_leave(void) {
    struct segment_header *header = process_is_known() ? segment_header() : NULL;
    if (header && (load_relaxed(&header->flags) & SEGMENT_FLAG_JOINED_TORCH))
        __atomic_fetch_or(&header->flags, SEGMENT_FLAG_LEFT, __ATOMIC_RELAXED);
}
