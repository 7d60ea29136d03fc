/* How a process that is not our child ended. */
#pragma once

#include "collectord/base/proc.h"
#include "shm/format/segment.h"

enum oom_source {
    OOM_NONE,
    OOM_KERNEL_LOG,
    OOM_CGROUP_COUNTER,
};

enum death_kind {
    DEATH_PLAIN,
    DEATH_EXEC,      /* the process goes on as another program */
    DEATH_IGNORED,   /* by the process's own word, or as a helper that its parent has ended */
    DEATH_PASSED_UP, /* the death of a helper whose parents have failed for it */
    DEATH_MISSED,    /* a rank's exit with code 0, after which the rest of its job went wrong */
};

struct death {
    enum death_kind kind;
    bool never_replaced; /* else it may have called exec just before it ended */
    int wait_status;     /* -1: unknown */
    enum oom_source oom;
    int64_t realtime_ns; /* when it was noticed; 0 if that was long after */
};

/* Of a segment's flags. */
static inline bool flags_show_rank_joined(uint32_t flags) {
    return flags & (SEGMENT_FLAG_JOINED_MPI | SEGMENT_FLAG_JOINED_TORCH);
}

/* Then an exit with code 0 is an incident. Only at an exit does the client ask MPI for its state.
 */
static inline bool death_deserts_peers(const struct death *death, uint32_t flags, bool exited) {
    return death->kind == DEATH_MISSED ||
           (exited &&
            (flags & (SEGMENT_FLAG_JOINED_MPI | SEGMENT_FLAG_LEFT)) == SEGMENT_FLAG_JOINED_MPI);
}

/* Then the end is no incident. */
static inline bool death_is_ignored(const struct death *death) {
    return death->kind == DEATH_EXEC || death->kind == DEATH_IGNORED;
}
