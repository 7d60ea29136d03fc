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
