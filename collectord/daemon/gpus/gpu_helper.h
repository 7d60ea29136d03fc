/* The one process that asks the GPUs' drivers. Nothing ever waits for it. */
#pragma once

#include "collectord/worker/gpu_samples.h"

/* To the helper, as a packet. */
struct gpu_request {
    bool follows_xids; /* and does not read them */
    int64_t time_ns;   /* on CLOCK_MONOTONIC; a later reading will do */
    uint64_t devices[DEVICE_COUNT];
};

/* From the helper. */
struct xid_event {
    uint64_t device;
    unsigned xid;
};

/* Ends once the socket is closed. `samples_fd` is memory for a struct gpu_samples. */
_Noreturn void gpu_helper_run(int socket, int samples_fd);
