#include "libclient/adapters/opencl/queues.h"

#include <stdio.h>

#include "shm/base/util.h"

#define PROPERTIES_MAX 32
#define ALTERED_MAX 256

#ifndef CL_DEVICE_PCI_BUS_INFO_KHR
#define CL_DEVICE_PCI_BUS_INFO_KHR 0x410F
#endif

static cl_device_id devices[DEVICES_MAX];

/* The latest queues whose program did not ask for profiling. */
static cl_command_queue altered[ALTERED_MAX];
static unsigned altered_count;

static void name_device(int number, cl_device_id device) {
    char name[256] = "";
    driver.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    cl_uint bus[4]; /* domain, bus, device, function */
    char address[32] = "";
    if (driver.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof bus, bus, NULL) ==
        CL_SUCCESS)
        snprintf(address, sizeof address, "%04x:%02x:%02x", bus[0], bus[1] & 0xff, bus[2] & 0xff);
    afterlog_trace_device(number, name, address);
}

static int number_of(cl_device_id device) {
    int number = 0;
    for (; number < DEVICES_MAX; number++) {
        if (!load_relaxed(&devices[number]) && swap_if(&devices[number], NULL, device))
            name_device(number, device);
        if (load_relaxed(&devices[number]) == device)
            break;
    }
    return number;
}

bool queue_describe(cl_command_queue handle, struct queue *out) {
    cl_device_id device;
    cl_command_queue_properties properties;
    if (driver.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device,
                                     NULL) ||
        driver.clGetCommandQueueInfo(handle, CL_QUEUE_PROPERTIES, sizeof properties, &properties,
                                     NULL))
        return false;
    *out = (struct queue){number_of(device), (uintptr_t)handle,
                          !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
    return true;
}

static cl_command_queue *find_altered(cl_command_queue handle) {
    for (size_t i = 0; i < ALTERED_MAX; i++)
        if (load_relaxed(&altered[i]) == handle)
            return &altered[i];
    return NULL;
}

static cl_command_queue remember(cl_command_queue handle, cl_device_id device, bool is_altered) {
    if (!handle)
        return NULL;
    number_of(device);
    /* The address may be that of a queue that has been released. */
    cl_command_queue *stale = find_altered(handle);
    if (stale)
        store_relaxed(stale, NULL);
    if (is_altered)
        store_relaxed(&altered[add_relaxed(&altered_count, 1) % ALTERED_MAX], handle);
    return handle;
}

static bool needs_profiling(cl_command_queue_properties properties) {
    return !(properties & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)) &&
           afterlog_trace_is_on(AFTERLOG_TRACE_KERNEL | AFTERLOG_TRACE_COPY);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *status) {
    bool alters = needs_profiling(properties);
    properties |= alters ? CL_QUEUE_PROFILING_ENABLE : 0;
    return remember(driver.clCreateCommandQueue(context, device, properties, status), device,
                    alters);
}

static cl_command_queue create_queue_with(cl_context context, cl_device_id device,
                                          const cl_queue_properties *given, cl_int *status) {
    cl_queue_properties own[PROPERTIES_MAX + 3] = {CL_QUEUE_PROPERTIES};
    size_t count = 2;
    const cl_queue_properties *pair = given;
    for (; pair && *pair && count < PROPERTIES_MAX; pair += 2)
        if (*pair == CL_QUEUE_PROPERTIES) {
            own[1] = pair[1];
        } else {
            own[count++] = pair[0];
            own[count++] = pair[1];
        }
    bool alters = !(pair && *pair) && needs_profiling(own[1]);
    own[1] |= CL_QUEUE_PROFILING_ENABLE;
    return remember(
        driver.clCreateCommandQueueWithProperties(context, device, alters ? own : given, status),
        device, alters);
}

static cl_int get_queue_info(cl_command_queue handle, cl_command_queue_info what, size_t size,
                             void *value, size_t *size_out) {
    cl_int status = driver.clGetCommandQueueInfo(handle, what, size, value, size_out);
    if (status == CL_SUCCESS && what == CL_QUEUE_PROPERTIES && value && find_altered(handle))
        *(cl_command_queue_properties *)value &=
            ~(cl_command_queue_properties)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

void queues_hook(cl_icd_dispatch *dispatch) {
    dispatch->clCreateCommandQueue = create_queue;
    dispatch->clGetCommandQueueInfo = get_queue_info;
    if (dispatch->clCreateCommandQueueWithProperties)
        dispatch->clCreateCommandQueueWithProperties = create_queue_with;
}
