/* How a process that is not our child ended. */
#pragma once

#include "collectord/base/proc.h"
#include "shm/format/segment.h"

enum oom_source {
    OOM_NONE,
    OOM_KERNEL_LOG,
    OOM_CGROUP_COUNTER,
};

struct death {
    bool replaced;       /* by exec, so no death at all; or an end that is ignored */
    bool never_replaced; /* if neither is set, it may have called exec just before it ended */
    int wait_status;     /* -1: unknown */
    enum oom_source oom;
    int64_t realtime_ns; /* when it was noticed; 0 if that was long after */
    bool is_passed_up;   /* it is a helper, and its parents have failed for it */
};

/* Leaves it in the segment, in case this collector does not live to store the incident. */
void death_note(const struct death *death, int segment_fd);
/* What an earlier collector noted, if this one knows nothing. */
struct death death_recall(const struct death *death, const struct segment_header *header);

/* For a process that has ended. `pidfd` may be -1. Returns a wait status, or -1. */
int death_wait_status(int pidfd, pid_t pid, uint64_t start_ticks);

/* A descriptor for the process at the other end of `socket` (may be -1), else for `pid`, or -1. */
int pidfd_for(int socket, pid_t pid);
bool pidfd_has_ended(int pidfd);
/* False only if they are known to differ. */
bool pidfd_may_be_same(int a, int b);
