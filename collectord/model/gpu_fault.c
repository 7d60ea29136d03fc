#include "collectord/model/gpu_fault.h"

#include <limits.h>
#include <stdio.h>

#include "shm/base/util.h"

const char *const driver_names[DRIVER_COUNT] = {
    [DRIVER_NVIDIA] = "nvidia",
    [DRIVER_AMDGPU] = "amdgpu",
    [DRIVER_NVSWITCH] = "nvswitch",
};

const char *const recovery_names[RECOVERY_COUNT] = {
    [RECOVERY_UNKNOWN] = "unknown", [RECOVERY_NONE] = "none",     [RECOVERY_RESTART] = "restart",
    [RECOVERY_RESET] = "reset",     [RECOVERY_REBOOT] = "reboot",
};

const char *const blame_names[BLAME_COUNT] = {
    [BLAME_UNKNOWN] = "unknown", [BLAME_PROGRAM] = "program", [BLAME_HARDWARE] = "hardware",
    [BLAME_DRIVER] = "driver",   [BLAME_EITHER] = "either",   [BLAME_CONSEQUENCE] = "consequence",
    [BLAME_NONE] = "none",
};

/* Each is a recovery and its words. */
#define DEBUG_IT RECOVERY_RESTART, "run the program under compute-sanitizer"
#define RESTART RECOVERY_RESTART, "restart the program"
#define RESTART_OR_REPORT RECOVERY_RESTART, "restart the program, and report it if it recurs"
#define RESET RECOVERY_RESET, "reset the GPU"
#define RESET_LATER RECOVERY_RESET, "reset the GPU once its programs have ended"
#define RESET_AND_TEST RECOVERY_RESET, "drain the node, then reset and test the GPU"
#define CHECK_LINK RECOVERY_RESET, "drain the node, then reset the GPU and check its links"
#define REBOOT RECOVERY_REBOOT, "drain and reboot the node"
#define REPORT RECOVERY_NONE, "report it if it recurs"
#define SEE_EARLIER RECOVERY_NONE, "see what came before"
#define NOTHING RECOVERY_NONE, "none"

#define XIDS_PER_ROW 20

/* Meanings and actions follow NVIDIA's Xid catalog, which assigns no blame. */
static const struct {
    uint8_t xids[XIDS_PER_ROW];
    struct gpu_fault_kind kind;
} nvidia_kinds[] = {
    {{13}, {"a kernel raised an exception on the GPU", BLAME_PROGRAM, DEBUG_IT, false}},
    {{31}, {"illegal memory access on the GPU", BLAME_PROGRAM, DEBUG_IT, false}},
    {{43}, {"the GPU stopped the work of a program that faulted", BLAME_PROGRAM, DEBUG_IT, false}},
    {{137}, {"a forbidden access over NVLink", BLAME_PROGRAM, DEBUG_IT, false}},

    {{8}, {"the GPU stopped making progress", BLAME_EITHER, RESTART_OR_REPORT, false}},
    {{11, 25, 32, 69, 80},
     {"the GPU was sent invalid or damaged commands", BLAME_EITHER, RESTART_OR_REPORT, false}},
    {{39, 40, 41, 70, 71, 72, 75, 76, 77, 85, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135},
     {"a copy engine failed", BLAME_EITHER, RESTART_OR_REPORT, false}},
    {{60, 68, 82, 83, 84, 86, 88, 89, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 139, 142},
     {"a video or image engine failed", BLAME_EITHER, RESTART_OR_REPORT, false}},
    {{109}, {"a context switch timed out", BLAME_EITHER, RESET, true}},
    {{46, 158}, {"the GPU stopped responding", BLAME_EITHER, RESET, true}},
    {{152, 153}, {"the deep-learning accelerator failed", BLAME_EITHER, REPORT, false}},
    {{159}, {"an error on the link to the CPU", BLAME_EITHER, RESTART_OR_REPORT, false}},
    {{168}, {"errors in the GPU's write-protected memory", BLAME_EITHER, REPORT, false}},
    {{155}, {"software raised an NVLink error", BLAME_EITHER, RESET, true}},

    {{37, 38}, {"the graphics firmware failed", BLAME_DRIVER, REPORT, false}},
    {{44}, {"a fault during a context switch", BLAME_DRIVER, REPORT, false}},
    {{66, 67}, {"the driver made an illegal access", BLAME_DRIVER, REPORT, false}},
    {{78},
     {"a virtual GPU could not start", BLAME_DRIVER, RECOVERY_RESTART, "update the drivers",
      false}},
    {{141}, {"an error on CUDA's fast path", BLAME_DRIVER, REPORT, false}},
    {{151}, {"the keys of confidential computing were not rotated", BLAME_DRIVER, REBOOT, true}},
    {{166, 170},
     {"confidential computing met an event that it forbids", BLAME_DRIVER, REPORT, false}},
    {{61, 62, 169}, {"a microcontroller in the GPU halted", BLAME_DRIVER, RESET, true}},
    {{119}, {"the GPU's system processor did not answer", BLAME_DRIVER, RESET, true}},
    {{120}, {"the GPU's system processor failed", BLAME_DRIVER, RESET, true}},

    {{48, 171, 172}, {"uncorrectable memory error", BLAME_HARDWARE, RESET_AND_TEST, true}},
    {{54},
     {"the GPU lacks auxiliary power", BLAME_HARDWARE, RECOVERY_REBOOT,
      "drain the node and check the power cables", true}},
    {{64}, {"bad memory could not be remapped", BLAME_HARDWARE, RESET_AND_TEST, true}},
    {{74, 144, 145, 146, 147, 148, 149, 150}, {"NVLink error", BLAME_HARDWARE, CHECK_LINK, true}},
    {{79}, {"the GPU has fallen off the bus", BLAME_HARDWARE, REBOOT, true}},
    {{94}, {"memory error, contained to one program", BLAME_HARDWARE, RESTART, false}},
    {{95}, {"memory error that was not contained", BLAME_HARDWARE, RESET_AND_TEST, true}},
    {{110}, {"the GPU's security check tripped", BLAME_HARDWARE, RESET_AND_TEST, true}},
    {{136}, {"a link could not be trained", BLAME_HARDWARE, CHECK_LINK, true}},
    {{140},
     {"memory error that the driver could not handle", BLAME_HARDWARE, RESET_AND_TEST, true}},
    {{167}, {"a fatal timeout on PCIe", BLAME_HARDWARE, RESET_AND_TEST, true}},
    {{143}, {"the GPU could not be initialized", BLAME_HARDWARE, RESET_AND_TEST, true}},

    {{45},
     {"the driver cleaned up after an earlier fault or a kill", BLAME_CONSEQUENCE, SEE_EARLIER,
      false}},
    {{154},
     {"the driver changed its advice on recovering the GPU", BLAME_CONSEQUENCE, SEE_EARLIER,
      false}},

    {{63}, {"weak memory was marked for remapping", BLAME_NONE, NOTHING, false}},
    {{156}, {"a faulty part of the GPU was marked for retirement", BLAME_NONE, RESET_LATER, false}},
    {{160}, {"a faulty memory channel was marked for retirement", BLAME_NONE, REPORT, false}},
    {{157, 161}, {"a faulty part of the GPU could not be retired", BLAME_NONE, REPORT, false}},
    {{162, 163}, {"power smoothing was turned on or off", BLAME_NONE, NOTHING, false}},
    {{164, 165}, {"the power smoothing circuit is wearing out", BLAME_NONE, REPORT, false}},
    {{92}, {"many memory errors were corrected", BLAME_NONE, REPORT, false}},
    {{93}, {"the InfoROM is past its limit of writes", BLAME_NONE, REPORT, false}},
    {{106, 107}, {"a test message", BLAME_NONE, NOTHING, false}},
    {{121}, {"an error on the link to the CPU was corrected", BLAME_NONE, REPORT, false}},
};

#define XIDS(first, last) DRIVER_NVIDIA, first, last

/* These come first. */
static const struct {
    enum gpu_driver driver;
    unsigned first_code;
    unsigned last_code;
    enum fault_detail detail;
    struct gpu_fault_kind kind;
} detailed_kinds[] = {
    {XIDS(144, 150),
     DETAIL_NONFATAL,
     {"NVLink error that was not fatal", BLAME_NONE, REPORT, false}},
    {XIDS(144, 150),
     DETAIL_ENDS_PROGRAMS,
     {"NVLink error that ends the GPU's programs", BLAME_HARDWARE, RESTART_OR_REPORT, true}},
    {XIDS(63, 63),
     DETAIL_RESET_LATER,
     {"weak memory was marked for remapping", BLAME_NONE, RESET_LATER, false}},
    {XIDS(94, 94),
     DETAIL_RESET_LATER,
     {"memory error, contained to one program", BLAME_HARDWARE, RESET_LATER, false}},
    {XIDS(154, 154),
     DETAIL_RESET_LATER,
     {"the driver asks for the GPU to be drained", BLAME_NONE, RESET_LATER, false}},
    {XIDS(154, 154),
     DETAIL_RESET,
     {"the driver says that the GPU needs a reset", BLAME_HARDWARE, RESET_AND_TEST, true}},
    {XIDS(154, 154),
     DETAIL_REBOOT,
     {"the driver says that the node needs a reboot", BLAME_HARDWARE, REBOOT, true}},
    {DRIVER_NVSWITCH,
     0,
     UINT_MAX,
     DETAIL_NONE,
     {"an NVSwitch failed", BLAME_HARDWARE, RECOVERY_RESET,
      "drain the node, then reset its GPUs and switches", true}},
    {DRIVER_NVSWITCH,
     0,
     UINT_MAX,
     DETAIL_NONFATAL,
     {"NVSwitch error that was not fatal", BLAME_NONE, REPORT, false}},
    {DRIVER_AMDGPU,
     AMDGPU_PAGE_FAULT,
     AMDGPU_PAGE_FAULT,
     DETAIL_OF_DRIVER,
     {"illegal memory access in the driver's own address space", BLAME_DRIVER, RESTART_OR_REPORT,
      false}},
};

static const struct gpu_fault_kind unknown_xid = {"a code that afterlog does not know",
                                                  BLAME_UNKNOWN, RECOVERY_UNKNOWN,
                                                  "see NVIDIA's Xid catalog", false};

static const struct {
    const char *name;
    struct gpu_fault_kind kind;
} amdgpu_kinds[AMDGPU_CODE_COUNT] = {
    [AMDGPU_PAGE_FAULT] = {"page fault",
                           {"illegal memory access on the GPU", BLAME_PROGRAM, RECOVERY_RESTART,
                            "run the program under rocgdb", false}},
    [AMDGPU_RING_TIMEOUT] = {"ring timeout",
                             {"work on the GPU did not finish in time", BLAME_EITHER,
                              RESTART_OR_REPORT, false}},
    [AMDGPU_RESET] = {"reset",
                      {"the driver reset the GPU, which ends all work on it", BLAME_CONSEQUENCE,
                       RESTART, true}},
    [AMDGPU_RESET_FAILED] = {"reset failed",
                             {"the GPU did not come back from a reset", BLAME_HARDWARE, REBOOT,
                              true}},
    [AMDGPU_UNCORRECTABLE] = {"uncorrectable error",
                              {"the GPU found an error that it cannot correct", BLAME_HARDWARE,
                               RESET_AND_TEST, true}},
    [AMDGPU_POISON] = {"poison",
                       {"a program read memory that had an uncorrectable error", BLAME_HARDWARE,
                        RESTART_OR_REPORT, true}},
    [AMDGPU_DEFERRED] = {"deferred error",
                         {"memory has an uncorrectable error, which nothing has read yet",
                          BLAME_NONE, REPORT, false}},
    [AMDGPU_SCHEDULER_HANG] = {"scheduler hang",
                               {"the GPU's scheduler did not answer", BLAME_DRIVER,
                                RESTART_OR_REPORT, true}},
};

const struct gpu_fault_kind *gpu_fault_kind(const struct gpu_fault *fault) {
    for (size_t row = 0; row < ARRAY_SIZE(detailed_kinds); row++)
        if (detailed_kinds[row].driver == fault->driver &&
            detailed_kinds[row].detail == fault->detail &&
            fault->code >= detailed_kinds[row].first_code &&
            fault->code <= detailed_kinds[row].last_code)
            return &detailed_kinds[row].kind;
    if (fault->driver == DRIVER_AMDGPU)
        return &amdgpu_kinds[fault->code].kind;
    for (size_t row = 0; row < ARRAY_SIZE(nvidia_kinds); row++)
        for (size_t i = 0; i < XIDS_PER_ROW && nvidia_kinds[row].xids[i]; i++)
            if (nvidia_kinds[row].xids[i] == fault->code)
                return &nvidia_kinds[row].kind;
    return &unknown_xid;
}

const char *gpu_fault_code_name(const struct gpu_fault *fault, char out[GPU_FAULT_NAME_SIZE]) {
    if (fault->driver == DRIVER_AMDGPU)
        copy_string(out, GPU_FAULT_NAME_SIZE, amdgpu_kinds[fault->code].name);
    else
        snprintf(out, GPU_FAULT_NAME_SIZE, "%sXid %u", fault->driver == DRIVER_NVSWITCH ? "S" : "",
                 fault->code);
    return out;
}

const char *gpu_device_name(uint64_t device, char out[GPU_FAULT_NAME_SIZE]) {
    *out = '\0';
    if (device)
        snprintf(out, GPU_FAULT_NAME_SIZE, "%04x:%02x:%02x", (unsigned)(device >> 32),
                 (uint8_t)(device >> 16), (uint8_t)(device >> 8));
    return out;
}
