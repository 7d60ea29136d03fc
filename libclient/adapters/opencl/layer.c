/*
 * The layer that an OpenCL loader puts between program and driver. No function of OpenCL takes a
 * floating-point number or a structure, so one wrapper serves all, with each argument as a word.
 */
#include <errno.h>

#include "libclient/adapters/lists.h"
#include "libclient/adapters/opencl/commands.h"
#include "libclient/adapters/opencl/errors.h"
#include "libclient/adapters/opencl/functions.h"
#include "shm/base/clock.h"
#include "shm/base/util.h"

#define EXPORTED __attribute__((visibility("default")))
#define ARGUMENTS_MAX 14
#define BLOCKING_ARGUMENT 2

typedef uintptr_t word;
typedef word any_function(LIST_14(word));

enum status_place {
    STATUS_RETURNED,
    STATUS_IN_LAST_ARGUMENT,
    STATUS_NONE, /* or it only answers a question, as whether a platform has a GPU */
};

enum waiting {
    WAITS_NEVER,
    WAITS_IF_BLOCKING,
    WAITS_FOR_QUEUE,
    WAITS_FOR_EVENTS,
};

/* Work has its queue first and its event last. The positions of other arguments are 0 for none. */
struct shape {
    const char *function;
    unsigned count;
    enum status_place status;
    enum waiting waits;
    bool is_marker;
    bool sets_status; /* of an event, to its last argument */
    unsigned type;
    const char *copy_name;
    unsigned size;
    unsigned region;
    unsigned image;
};

#define PLAIN .status = STATUS_RETURNED
#define CREATES .status = STATUS_IN_LAST_ARGUMENT
#define NO_STATUS .status = STATUS_NONE
#define QUESTION NO_STATUS
#define KERNEL .type = AFTERLOG_TRACE_KERNEL
#define NAMED_COPY(name, ...) .type = AFTERLOG_TRACE_COPY, .copy_name = (name), __VA_ARGS__
#define READ(...) NAMED_COPY("device to host", .waits = WAITS_IF_BLOCKING, __VA_ARGS__)
#define WRITE(...) NAMED_COPY("host to device", __VA_ARGS__)
#define COPY(...) NAMED_COPY("device to device", __VA_ARGS__)
#define FILL(...) NAMED_COPY("fill", __VA_ARGS__)
#define SHARED_COPY NAMED_COPY("shared memory", .size = 4)
#define MAP CREATES, .waits = WAITS_IF_BLOCKING
#define MARKER .is_marker = true
#define SETS_STATUS .sets_status = true
#define FINISH .waits = WAITS_FOR_QUEUE
#define WAIT .waits = WAITS_FOR_EVENTS

cl_icd_dispatch driver;
static cl_icd_dispatch hooked; /* the driver, but for queues */

struct call {
    const struct shape *shape;
    word arguments[ARGUMENTS_MAX];
    cl_int own_status;
    cl_event own_event;
    struct command command;
};

static word *last_argument(struct call *call) {
    return &call->arguments[call->shape->count - 1];
}

static void begin_command(struct call *call) {
    const struct shape *shape = call->shape;
    struct command *command = &call->command;
    if (!queue_describe((cl_command_queue)call->arguments[0], &command->queue))
        return;
    command->type = shape->type;
    if (shape->copy_name ||
        driver.clGetKernelInfo((cl_kernel)call->arguments[1], CL_KERNEL_FUNCTION_NAME,
                               sizeof command->name, command->name, NULL) != CL_SUCCESS)
        copy_string(command->name, sizeof command->name,
                    shape->copy_name ? shape->copy_name : "[unknown]");
    if (!*last_argument(call))
        *last_argument(call) = (word)&call->own_event;
    const struct queue *queue = &command->queue;
    command->trace = shape->copy_name
                         ? afterlog_trace_copy(command->name, queue->device, queue->stream)
                         : afterlog_trace_kernel(command->name, queue->device, queue->stream);
    command->queued_ns = clock_ns(CLOCK_REALTIME);
}

/* Only once the driver has accepted the arguments. */
static uint64_t count_bytes(const struct call *call) {
    const struct shape *shape = call->shape;
    if (!shape->region)
        return shape->size ? call->arguments[shape->size] : 0;
    size_t element_size = 1;
    if (shape->image)
        driver.clGetImageInfo((cl_mem)call->arguments[shape->image], CL_IMAGE_ELEMENT_SIZE,
                              sizeof element_size, &element_size, NULL);
    const size_t *region = (const size_t *)call->arguments[shape->region];
    return region[0] * region[1] * region[2] * element_size;
}

static void end_command(struct call *call, cl_int status) {
    afterlog_trace_end(call->command.trace, status);
    if (status != CL_SUCCESS)
        return;
    cl_event event = *(cl_event *)*last_argument(call);
    call->command.bytes = count_bytes(call);
    if (call->own_event || driver.clRetainEvent(event) == CL_SUCCESS)
        command_follow(&call->command, event);
}

static bool is_waiting(const struct call *call) {
    return call->shape->waits == WAITS_IF_BLOCKING ? (cl_bool)call->arguments[BLOCKING_ARGUMENT]
                                                   : call->shape->waits != WAITS_NEVER;
}

static void note_sync(const struct call *call, uint64_t last_launch) {
    struct queue queue;
    if (call->shape->waits == WAITS_FOR_EVENTS) {
        for (cl_uint i = 0; i < (cl_uint)call->arguments[0]; i++)
            commands_sync_until(((const cl_event *)call->arguments[1])[i]);
    } else if (queue_describe((cl_command_queue)call->arguments[0], &queue) &&
               (queue.is_in_order || call->shape->waits == WAITS_FOR_QUEUE)) {
        afterlog_trace_sync(queue.device, queue.stream, last_launch);
    }
}

static word perform(const struct shape *shape, any_function *next, const word *arguments) {
    int saved_errno = errno;
    struct call call; /* its name is too large to clear for every call */
    call.shape = shape;
    call.own_status = CL_SUCCESS;
    call.own_event = NULL;
    call.command.type = 0;
    word *given = memcpy(call.arguments, arguments, sizeof call.arguments);
    if (shape->status == STATUS_IN_LAST_ARGUMENT && !*last_argument(&call))
        *last_argument(&call) = (word)&call.own_status;
    struct afterlog_trace trace = afterlog_trace_api(shape->function);
    if (afterlog_trace_is_on(shape->type))
        begin_command(&call);
    uint64_t last_launch = shape->waits || shape->is_marker ? afterlog_trace_last_launch() : 0;
    if (shape->sets_status && (cl_int)*last_argument(&call) < 0)
        errors_note_cancellation();

    errno = saved_errno;
    word result = next(given[0], given[1], given[2], given[3], given[4], given[5], given[6],
                       given[7], given[8], given[9], given[10], given[11], given[12], given[13]);
    saved_errno = errno;

    cl_int status = shape->status == STATUS_RETURNED ? (cl_int)result
                    : shape->status == STATUS_NONE   ? CL_SUCCESS
                                                     : *(cl_int *)*last_argument(&call);
    if (status != CL_SUCCESS)
        errors_report(shape->function, status, given[0] && is_waiting(&call));
    if (call.command.type)
        end_command(&call, status);
    if (status == CL_SUCCESS && shape->is_marker && *last_argument(&call))
        commands_note_event(*(cl_event *)*last_argument(&call), given[0], last_launch);
    if (status == CL_SUCCESS && is_waiting(&call) && afterlog_trace_is_on(AFTERLOG_TRACE_SYNC))
        note_sync(&call, last_launch);
    afterlog_trace_end(trace, status);
    errno = saved_errno;
    return result;
}

#define DEFINE_WRAPPER(name, count, ...)                                    \
    static word wrap_##name(LIST_##count(word)) {                           \
        static const struct shape shape = {"cl" #name, count, __VA_ARGS__}; \
        return perform(&shape, (any_function *)(void *)hooked.cl##name,     \
                       (const word[ARGUMENTS_MAX]){LIST_##count()});        \
    }
EACH_OPENCL_FUNCTION(DEFINE_WRAPPER)

EXPORTED cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                               size_t *param_value_size_ret) {
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (param_name != CL_LAYER_API_VERSION || (param_value && param_value_size < sizeof version))
        return CL_INVALID_VALUE;
    if (param_value)
        memcpy(param_value, &version, sizeof version);
    if (param_value_size_ret)
        *param_value_size_ret = sizeof version;
    return CL_SUCCESS;
}

#define INSTALL_WRAPPER(name, ...) .cl##name = (void *)wrap_##name,

EXPORTED cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                            cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret) {
    /* The loader fills the gaps from below. */
    static const cl_icd_dispatch layer = {EACH_OPENCL_FUNCTION(INSTALL_WRAPPER)};
    /* A second loader in the process would have another driver below, and does without us. */
    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret || driver.clFinish)
        return CL_INVALID_VALUE;
    size_t count = min_size(num_entries, sizeof layer / sizeof(void *));
    memcpy(&driver, target_dispatch, count * sizeof(void *));
    hooked = driver;
    queues_hook(&hooked);
    commands_start();
    *num_entries_ret = (cl_uint)count;
    *layer_dispatch_ret = &layer;
    return CL_SUCCESS;
}
