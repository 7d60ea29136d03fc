#include "config/reasons.h"

#include <errno.h>
#include <strings.h>

const char *const reason_names[REASON_COUNT] = {
    [REASON_CRASH] = "crash",   [REASON_TERMINATED] = "terminated",
    [REASON_KILLED] = "killed", [REASON_OOM] = "oom",
    [REASON_EXIT] = "exit",     [REASON_ERROR] = "error",
    [REASON_HANG] = "hang",     [REASON_REQUEST] = "request",
    [REASON_PEER] = "peer",     [REASON_UNKNOWN] = "unknown",
    [REASON_STALL] = "stall",
};

int reason_parse(const char *name) {
    for (int reason = 0; reason < REASON_COUNT; reason++)
        if (strcasecmp(name, reason_names[reason]) == 0)
            return reason;
    return -EINVAL;
}
