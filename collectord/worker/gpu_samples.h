/*
 * What the collector's GPU helper has read, in memory that only the helper can write. Workers read
 * it without waiting for the helper, which a sick GPU can block for good.
 */
#pragma once

#include <sys/types.h>

#include "collectord/model/gpu_fault.h"
#include "collectord/model/record.h"
#include "shm/format/segment.h"

#define GPU_USERS_MAX 128
/* Values of a gpu_health's `problem`. */
#define GPU_IS_LOST "it is lost"
#define GPU_IS_SILENT "it does not answer"
#define GPU_IS_UNREACHED "its driver does not answer"
/* Of its `throttling`, if that has no other reason. */
#define GPU_AT_POWER_CAP "power cap"

struct gpu_sample {
    uint64_t device; /* by pci_address() */
    /* On CLOCK_MONOTONIC. The reading is under way while the second is the smaller. */
    int64_t asked_ns;
    int64_t answered_ns;
    struct gpu_reading {
        bool is_known; /* to a driver that can be asked */
        bool is_lost;
        char model[96];
        char uuid[96];
        char serial[32];
        struct optional memory_total;
        struct optional memory_used;
        struct optional corrected_errors;
        struct optional uncorrected_errors;
        struct optional remapped_rows;
        bool remap_pending;
        bool remap_failed;
        char throttling[96];
        struct optional links;
        struct optional links_up;
        enum recovery recovery;
        size_t user_count;
        struct gpu_user {
            pid_t pid;
            uint64_t bytes;
        } users[GPU_USERS_MAX];
    } reading;
};

struct gpu_samples {
    struct gpu_sample each[DEVICE_COUNT];
};
