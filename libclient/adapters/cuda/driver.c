#include "libclient/adapters/cuda/driver.h"

#include <afterlog.h>
#include <dlfcn.h>

#include "libclient/adapters/cuda/nvidia.h"
#include "shm/base/util.h"

#define DEVICES_MAX 32
#define LOG_LEVEL_ERROR 0
#define LOG_MESSAGE_MAX 2048

/* Declared here, since the driver may have the log (12.9) though the headers do not. */
typedef void log_callback(void *context, unsigned level, char *message, size_t length);
static CUresult (*register_log_callback)(log_callback *callback, void *context, void **handle);
static __typeof__(cuDeviceGetName) *get_name;
static __typeof__(cuDeviceGetPCIBusId) *get_pci_address;

static bool is_used[DEVICES_MAX];
static bool is_named[DEVICES_MAX];

void driver_load(void) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
    register_log_callback = dlsym(library, "cuLogsRegisterCallback");
    get_name = dlsym(library, "cuDeviceGetName");
    get_pci_address = dlsym(library, "cuDeviceGetPCIBusId");
}

void driver_note_device(int device) {
    if (device >= 0 && device < DEVICES_MAX)
        store_relaxed(&is_used[device], true);
}

/* Below the console's level: the driver also logs the errors that a program expects and handles. */
static void record_message(void *context, unsigned level, char *message, size_t length) {
    (void)context;
    length = message ? strnlen(message, min_size(length, LOG_MESSAGE_MAX)) : 0;
    while (length && message[length - 1] == '\n')
        length--;
    if (length)
        afterlog_log(AFTERLOG_LEVEL_INFO, "cuda", NULL, 0, NULL, "driver %s: %.*s",
                     level == LOG_LEVEL_ERROR ? "error" : "warning", (int)length, message);
}

static void name_device(int device) {
    char name[128] = "";
    char address[32] = "";
    if (!get_name || get_name(name, sizeof name - 1, device) != CUDA_SUCCESS)
        *name = '\0';
    if (!get_pci_address || get_pci_address(address, sizeof address - 1, device) != CUDA_SUCCESS)
        *address = '\0';
    afterlog_trace_device(device, name, address);
}

void driver_catch_up(void) {
    void *handle;
    if (register_log_callback &&
        register_log_callback(record_message, NULL, &handle) != CUDA_ERROR_NOT_INITIALIZED)
        register_log_callback = NULL;
    for (int device = 0; device < DEVICES_MAX; device++) {
        if (load_relaxed(&is_used[device]) && !is_named[device]) {
            is_named[device] = true;
            name_device(device);
        }
    }
}
