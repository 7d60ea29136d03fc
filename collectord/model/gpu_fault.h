/* What a GPU driver has reported in the kernel log, and what that means. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum gpu_driver {
    DRIVER_NVIDIA,
    DRIVER_AMDGPU,
    DRIVER_NVSWITCH,
    DRIVER_COUNT,
};

enum blame {
    BLAME_UNKNOWN,
    BLAME_PROGRAM,
    BLAME_HARDWARE,
    BLAME_DRIVER,
    BLAME_EITHER,
    BLAME_CONSEQUENCE,
    BLAME_NONE, /* nothing has failed */
    BLAME_COUNT,
};

/* What it takes until the GPU can be used again. */
enum recovery {
    RECOVERY_UNKNOWN,
    RECOVERY_NONE,
    RECOVERY_RESTART, /* of the program */
    RECOVERY_RESET,
    RECOVERY_REBOOT,
    RECOVERY_COUNT,
};

/* What a record's own words add to its code. */
enum fault_detail {
    DETAIL_NONE,
    DETAIL_NONFATAL,
    DETAIL_ENDS_PROGRAMS, /* nonfatal to the GPU, but not to what runs on it */
    DETAIL_RESET_LATER,
    DETAIL_RESET,
    DETAIL_REBOOT,
    DETAIL_OF_DRIVER,
};

extern const char *const recovery_names[RECOVERY_COUNT];
extern const char *const driver_names[DRIVER_COUNT];
extern const char *const blame_names[BLAME_COUNT];

/* amdgpu has no numbers of its own. */
enum amdgpu_code {
    AMDGPU_PAGE_FAULT,
    AMDGPU_RING_TIMEOUT,
    AMDGPU_RESET,
    AMDGPU_RESET_FAILED,
    AMDGPU_UNCORRECTABLE,
    AMDGPU_POISON,
    AMDGPU_DEFERRED,
    AMDGPU_SCHEDULER_HANG,
    AMDGPU_CODE_COUNT,
};

#define GPU_FAULT_TEXT_SIZE 512
#define GPU_FAULT_NAME_SIZE 24

struct gpu_fault {
    enum gpu_driver driver;
    unsigned code; /* an Xid, an SXid or an enum amdgpu_code */
    enum fault_detail detail;
    uint64_t device; /* by pci_address(); 0: not named */
    pid_t pid;       /* of a process or one of its threads; 0: not named */
    char text[GPU_FAULT_TEXT_SIZE];
};

struct gpu_fault_kind {
    const char *meaning;
    enum blame blame;
    enum recovery recovery;
    const char *action; /* the same in words, with what else to do */
    bool hits_device;   /* and so every process on it, whichever the record names */
};

const struct gpu_fault_kind *gpu_fault_kind(const struct gpu_fault *fault);

/* Such as "Xid 31". Returns `out`. */
const char *gpu_fault_code_name(const struct gpu_fault *fault, char out[GPU_FAULT_NAME_SIZE]);
/* Such as "0000:3b:00", or "" for 0. Returns `out`. */
const char *gpu_device_name(uint64_t device, char out[GPU_FAULT_NAME_SIZE]);
