/* What the collector has seen of the node, for a worker's findings. It holds no user's names. */
#pragma once

#include "collectord/model/finding_kinds.h"
#include "collectord/worker/ports.h"

#define KERNEL_EVENTS_MAX 16

/* A kind of line in the kernel's log, in our own words. */
struct kernel_event {
    enum finding_kind kind; /* 0: unused */
    int64_t time_ns;        /* of the last */
    char text[128];
};

struct node_facts {
    const char *cgroups;               /* the process's /proc/PID/cgroup, or NULL */
    uint64_t killed_bytes;             /* what it held when it was killed for memory; 0: unknown */
    const struct kernel_event *events; /* KERNEL_EVENTS_MAX of them, or NULL */
    const struct ports *earlier_ports; /* or NULL */
};
