/* The declarations follow nvml.h, whose versioned functions never change, so building needs no
 * header. */
#include "collectord/daemon/gpus/nvml.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "shm/base/text.h"
#include "shm/base/util.h"

#define LINKS_MAX 18
#define FIELD_RECOVERY_ACTION 230
#define EVENT_XID 8
#define WAIT_MS 60000

enum {
    NVML_SUCCESS,
    NVML_TIMEOUT = 10,
    NVML_GPU_IS_LOST = 15,
    NVML_RESET_REQUIRED = 16,
};

typedef struct nvml_device *handle;

struct nvml_memory {
    unsigned version;
    uint64_t total, reserved, free, used;
};

struct nvml_process {
    unsigned pid;
    uint64_t bytes;
    unsigned instances[2];
};

struct nvml_field {
    unsigned id, scope;
    int64_t times[2];
    int type, result;
    uint64_t value;
};

struct nvml_event {
    handle device;
    uint64_t type, data;
    unsigned instances[2];
};

#define NVML_FUNCTIONS(X)                                                               \
    X(Init_v2, (void))                                                                  \
    X(DeviceGetHandleByPciBusId_v2, (const char *, handle *))                           \
    X(DeviceGetName, (handle, char *, unsigned))                                        \
    X(DeviceGetUUID, (handle, char *, unsigned))                                        \
    X(DeviceGetSerial, (handle, char *, unsigned))                                      \
    X(DeviceGetMemoryInfo_v2, (handle, struct nvml_memory *))                           \
    X(DeviceGetComputeRunningProcesses_v3, (handle, unsigned *, struct nvml_process *)) \
    X(DeviceGetTotalEccErrors, (handle, int, int, int64_t *))                           \
    X(DeviceGetRemappedRows, (handle, unsigned *, unsigned *, unsigned *, unsigned *))  \
    X(DeviceGetCurrentClocksThrottleReasons, (handle, uint64_t *))                      \
    X(DeviceGetNvLinkState, (handle, unsigned, int *))                                  \
    X(DeviceGetFieldValues, (handle, int, struct nvml_field *))                         \
    X(EventSetCreate, (void **))                                                        \
    X(DeviceRegisterEvents, (handle, uint64_t, void *))                                 \
    X(EventSetWait_v2, (void *, struct nvml_event *, unsigned))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define MEMBER(name, parameters) int(*name) parameters;
static struct { NVML_FUNCTIONS(MEMBER) } nvml;
/* An older driver lacks some. */
#define CALL(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : -1)

static struct follower {
    uint64_t device;
    handle gpu;
    void (*on_xid)(uint64_t device, unsigned xid);
} followers[DEVICE_COUNT];

void nvml_load(void) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
#define RESOLVE(name, parameters) nvml.name = dlsym(library, "nvml" #name);
    if (library) {
        NVML_FUNCTIONS(RESOLVE)
    }
}

static int find_gpu(uint64_t device, handle *gpu) {
    static bool has_started;
    char name[GPU_FAULT_NAME_SIZE];
    char address[GPU_FAULT_NAME_SIZE + 2];
    snprintf(address, sizeof address, "%s.0", gpu_device_name(device, name));
    has_started = has_started || CALL(Init_v2) == NVML_SUCCESS;
    return has_started ? CALL(DeviceGetHandleByPciBusId_v2, address, gpu) : -1;
}

static void read_users(handle gpu, struct gpu_reading *reading) {
    struct nvml_process processes[GPU_USERS_MAX];
    unsigned count = GPU_USERS_MAX;
    if (CALL(DeviceGetComputeRunningProcesses_v3, gpu, &count, processes) != NVML_SUCCESS)
        return;
    for (size_t i = 0; i < min_size(count, GPU_USERS_MAX); i++)
        if (processes[i].bytes != UINT64_MAX)
            reading->users[reading->user_count++] =
                (struct gpu_user){(pid_t)processes[i].pid, processes[i].bytes};
}

static void read_memory_errors(handle gpu, struct gpu_reading *reading) {
    struct optional *counts[] = {&reading->corrected_errors, &reading->uncorrected_errors};
    /* Counter 0 is since the driver was loaded. */
    for (int type = 0; type < 2; type++)
        counts[type]->known =
            CALL(DeviceGetTotalEccErrors, gpu, type, 0, &counts[type]->value) == NVML_SUCCESS;
    unsigned corrected, uncorrected, pending, failed;
    if (CALL(DeviceGetRemappedRows, gpu, &corrected, &uncorrected, &pending, &failed) !=
        NVML_SUCCESS)
        return;
    reading->remapped_rows = optional_if(true, corrected + uncorrected);
    reading->remap_pending = pending;
    reading->remap_failed = failed;
}

static void read_throttling(handle gpu, struct gpu_reading *reading) {
    static const struct {
        uint64_t bits;
        const char *name;
    } reasons[] = {
        {0x4, GPU_AT_POWER_CAP}, {0x8, "hardware slowdown"}, {0x60, "heat"}, {0x80, "power brake"}};
    struct text text = text_over(reading->throttling, sizeof reading->throttling);
    uint64_t bits = 0;
    CALL(DeviceGetCurrentClocksThrottleReasons, gpu, &bits);
    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
        if (bits & reasons[i].bits) {
            text_append(&text, text.length ? ", " : "");
            text_append(&text, reasons[i].name);
        }
}

static void read_links(handle gpu, struct gpu_reading *reading) {
    int is_up;
    for (unsigned link = 0; link < LINKS_MAX; link++)
        if (CALL(DeviceGetNvLinkState, gpu, link, &is_up) == NVML_SUCCESS) {
            reading->links = optional_if(true, reading->links.value + 1);
            reading->links_up = optional_if(true, reading->links_up.value + (is_up != 0));
        }
}

static void read_recovery(handle gpu, struct gpu_reading *reading) {
    /* The last two are to drain its peers' traffic, and to drain and reset it. */
    static const enum recovery actions[] = {RECOVERY_NONE, RECOVERY_RESET, RECOVERY_REBOOT,
                                            RECOVERY_RESTART, RECOVERY_RESET};
    struct nvml_field field = {.id = FIELD_RECOVERY_ACTION};
    if (CALL(DeviceGetFieldValues, gpu, 1, &field) == NVML_SUCCESS &&
        field.result == NVML_SUCCESS && (uint32_t)field.value < ARRAY_SIZE(actions))
        reading->recovery = actions[(uint32_t)field.value];
}

bool nvml_read(uint64_t device, struct gpu_reading *reading) {
    handle gpu;
    struct nvml_memory memory = {.version = sizeof memory | 2U << 24};
    int result = find_gpu(device, &gpu);
    if (result == NVML_SUCCESS) {
        /* These first, since the process is about to end. */
        read_users(gpu, reading);
        result = CALL(DeviceGetMemoryInfo_v2, gpu, &memory);
        reading->memory_total =
            optional_if(result == NVML_SUCCESS, (int64_t)(memory.total - memory.reserved));
        reading->memory_used = optional_if(result == NVML_SUCCESS,
                                           (int64_t)(memory.total - memory.reserved - memory.free));
        CALL(DeviceGetName, gpu, reading->model, sizeof reading->model);
        CALL(DeviceGetUUID, gpu, reading->uuid, sizeof reading->uuid);
        CALL(DeviceGetSerial, gpu, reading->serial, sizeof reading->serial);
        read_memory_errors(gpu, reading);
        read_throttling(gpu, reading);
        read_links(gpu, reading);
        read_recovery(gpu, reading);
        reading->is_known = true;
    }
    reading->is_lost = result == NVML_GPU_IS_LOST;
    if (result == NVML_RESET_REQUIRED && reading->recovery < RECOVERY_RESET)
        reading->recovery = RECOVERY_RESET;
    return reading->is_known |= reading->is_lost || result == NVML_RESET_REQUIRED;
}

static void *await_events(void *context) {
    const struct follower *follower = context;
    void *set;
    if (CALL(EventSetCreate, &set) != NVML_SUCCESS ||
        CALL(DeviceRegisterEvents, follower->gpu, EVENT_XID, set) != NVML_SUCCESS)
        return NULL;
    struct nvml_event event;
    for (int result; (result = CALL(EventSetWait_v2, set, &event, WAIT_MS)) == NVML_SUCCESS ||
                     result == NVML_TIMEOUT;)
        if (result == NVML_SUCCESS && event.type == EVENT_XID)
            follower->on_xid(follower->device, (unsigned)event.data);
    return NULL;
}

/* A thread for each, since a wait fails for good once one of its GPUs is lost. */
void nvml_follow(uint64_t device, void (*on_xid)(uint64_t device, unsigned xid)) {
    struct follower *follower = followers;
    while (follower < followers + DEVICE_COUNT - 1 && follower->device &&
           follower->device != device)
        follower++;
    if (follower->device || find_gpu(device, &follower->gpu) != NVML_SUCCESS)
        return;
    follower->device = device;
    follower->on_xid = on_xid;
    pthread_create(&(pthread_t){0}, NULL, await_events, follower);
}
