/* What the collector has seen of the node, for a worker's findings. It holds no user's names. */
#pragma once

#include "collectord/model/finding_kinds.h"
#include "collectord/worker/gpu_samples.h"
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
    const struct gpu_samples *gpus;    /* NULL unless the process uses one */
    uint64_t devices[DEVICE_COUNT];    /* its GPUs, of which 0 is none */
    bool has_declared_devices;         /* and not merely opened them */
    int64_t gpus_asked_ns;             /* on CLOCK_MONOTONIC */
};
