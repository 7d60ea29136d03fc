/*
 * NVML, built on NVIDIA's header, with one GPU at 0000:3b:00. The file "gpu" in $NVML_DOUBLE says
 * how it is, and whose pid is on it. Xids are read from the FIFO "xids" there.
 */
#include <nvml.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GIB (1ULL << 30)

static char state[64];
static FILE *xids;

static FILE *open_file(const char *name, const char *mode) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", getenv("NVML_DOUBLE"), name);
    return fopen(path, mode);
}

static bool is(const char *word) {
    return strstr(state, word);
}

nvmlReturn_t nvmlInit_v2(void) {
    return geteuid() ? NVML_SUCCESS : NVML_ERROR_NO_PERMISSION;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *pciBusId, nvmlDevice_t *device) {
    FILE *file = open_file("gpu", "re");
    if (!file || !fgets(state, sizeof state, file))
        abort();
    fclose(file);
    *device = (nvmlDevice_t)state;
    return strcmp(pciBusId, "0000:3b:00.0") != 0 ? NVML_ERROR_NOT_FOUND
           : is("lost")                          ? NVML_ERROR_GPU_IS_LOST
                                                 : NVML_SUCCESS;
}

static nvmlReturn_t answer(nvmlDevice_t device, char *out, unsigned length, const char *text) {
    snprintf(out, length, "%s", text);
    return device ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    while (is("stuck"))
        pause();
    return answer(device, name, length, "Double H");
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
    return answer(device, uuid, length, "GPU-1234");
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char *serial, unsigned length) {
    return answer(device, serial, length, "5678");
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    if (!device || memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    *memory = (nvmlMemory_v2_t){nvmlMemory_v2, .total = 81 * GIB, .reserved = GIB, .free = GIB,
                                .used = 79 * GIB};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos) {
    if (!device || *infoCount < 2)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    infos[0] = (nvmlProcessInfo_t){.pid = 1, .usedGpuMemory = 49 * GIB};
    infos[1] =
        (nvmlProcessInfo_t){.pid = (unsigned)strtoul(state, NULL, 10), .usedGpuMemory = 30 * GIB};
    *infoCount = 2;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t errorType,
                                         nvmlEccCounterType_t counterType,
                                         unsigned long long *eccCounts) {
    *eccCounts = counterType != NVML_VOLATILE_ECC                ? 99
                 : errorType == NVML_MEMORY_ERROR_TYPE_CORRECTED ? 7
                                                                 : 0;
    return device ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *corrRows, unsigned *uncRows,
                                       unsigned *isPending, unsigned *failureOccurred) {
    *corrRows = 1;
    *uncRows = 2;
    *isPending = false;
    *failureOccurred = is("unmapped");
    return device ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *clocksThrottleReasons) {
    *clocksThrottleReasons =
        is("hot") ? nvmlClocksThrottleReasonHwThermalSlowdown : nvmlClocksThrottleReasonSwPowerCap;
    return device ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t *isActive) {
    *isActive = link == 3 ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED;
    return device && link < 12 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values) {
    values->nvmlReturn = values->fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION
                             ? NVML_SUCCESS
                             : NVML_ERROR_NOT_SUPPORTED;
    values->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    values->value.uiVal =
        is("reboot") ? NVML_GPU_RECOVERY_ACTION_NODE_REBOOT : NVML_GPU_RECOVERY_ACTION_NONE;
    return device && valuesCount == 1 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set) {
    *set = (nvmlEventSet_t)state;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long eventTypes,
                                      nvmlEventSet_t set) {
    xids = device && set && eventTypes == nvmlEventTypeXidCriticalError ? open_file("xids", "r+e")
                                                                        : NULL;
    return xids ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *data, unsigned timeoutms) {
    char line[16];
    if (!set || !timeoutms || !fgets(line, sizeof line, xids))
        return NVML_ERROR_UNKNOWN;
    *data = (nvmlEventData_t){(nvmlDevice_t)state, nvmlEventTypeXidCriticalError,
                              .eventData = strtoull(line, NULL, 10)};
    return NVML_SUCCESS;
}
