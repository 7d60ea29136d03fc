#include "libclient/adapters/cuda/operations.h"

#include "libclient/adapters/cuda/work_names.h"
#include "shm/base/util.h"

/* Where an argument is among a call's parameters, plus 1, so that 0 means it has none. */
#define AT(parameters, member) (offsetof(parameters, member) + 1)
#define EVENT(call) .event = AT(call##_params, hEvent)

/* A twin takes the same parameters, but its stream 0 is the thread's own. */
#define TWINS(id, twin, ...) [id] = {__VA_ARGS__}, [twin] = {.is_per_thread = true, __VA_ARGS__}

/* These macros only ever paste `call`, since cuda.h defines many such names as their newer
 * versions. */
#define ONE(call, what, ...) \
    [CUPTI_DRIVER_TRACE_CBID_##call] = {.kind = OPERATION_##what, __VA_ARGS__}
#define ON_DEFAULT(call, what, ...)                                              \
    TWINS(CUPTI_DRIVER_TRACE_CBID_##call, CUPTI_DRIVER_TRACE_CBID_##call##_ptds, \
          .kind = OPERATION_##what, __VA_ARGS__)
#define ON_STREAM(call, what, ...)                                               \
    TWINS(CUPTI_DRIVER_TRACE_CBID_##call, CUPTI_DRIVER_TRACE_CBID_##call##_ptsz, \
          .kind = OPERATION_##what, .stream = AT(call##_params, hStream), __VA_ARGS__)
#define COPIES(stem, version, text)                  \
    ON_DEFAULT(stem##version, COPY, .name = (text)), \
        ON_STREAM(stem##Async##version, COPY, .name = (text))
#define MEMSETS(stem)                                 \
    ON_DEFAULT(stem##_v2, COPY, .name = MEMSET_NAME), \
        ON_STREAM(stem##Async, COPY, .name = MEMSET_NAME)

static const struct shape {
    enum operation_kind kind;
    bool is_per_thread;
    uint8_t stream;
    uint8_t event;
    uint8_t context;
    const char *name;
} shapes[] = {
    ON_STREAM(cuLaunchKernel, KERNEL),
    ON_STREAM(cuLaunchCooperativeKernel, KERNEL),
    TWINS(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
          .kind = OPERATION_KERNEL_EX),
    ON_STREAM(cuGraphLaunch, GRAPH, .name = GRAPH_NAME),

    COPIES(cuMemcpy, , COPY_ANYWHERE),
    COPIES(cuMemcpyHtoD, _v2, COPY_TO_DEVICE),
    COPIES(cuMemcpyHtoA, _v2, COPY_TO_DEVICE),
    COPIES(cuMemcpyAtoH, _v2, COPY_TO_HOST),
    COPIES(cuMemcpyDtoD, _v2, COPY_ON_DEVICE),
    COPIES(cuMemcpyPeer, , COPY_TO_PEER),
    COPIES(cuMemcpy3DPeer, , COPY_TO_PEER),
    ON_DEFAULT(cuMemcpyDtoH_v2, BLOCKING_READ, .name = COPY_TO_HOST),
    ON_STREAM(cuMemcpyDtoHAsync_v2, COPY, .name = COPY_TO_HOST),
    ON_DEFAULT(cuMemcpyDtoA_v2, COPY, .name = COPY_ON_DEVICE),
    ON_DEFAULT(cuMemcpyAtoD_v2, COPY, .name = COPY_ON_DEVICE),
    ON_DEFAULT(cuMemcpyAtoA_v2, COPY, .name = COPY_ON_DEVICE),
    ON_DEFAULT(cuMemcpy2D_v2, COPY_2D),
    ON_DEFAULT(cuMemcpy2DUnaligned_v2, COPY_2D),
    ON_STREAM(cuMemcpy2DAsync_v2, COPY_2D),
    ON_DEFAULT(cuMemcpy3D_v2, COPY_3D),
    ON_STREAM(cuMemcpy3DAsync_v2, COPY_3D),
    MEMSETS(cuMemsetD8),
    MEMSETS(cuMemsetD16),
    MEMSETS(cuMemsetD32),
    MEMSETS(cuMemsetD2D8),
    MEMSETS(cuMemsetD2D16),
    MEMSETS(cuMemsetD2D32),

    ON_STREAM(cuStreamSynchronize, WAIT_FOR_STREAM),
    ON_STREAM(cuStreamQuery, WAIT_FOR_STREAM),
    ONE(cuCtxSynchronize, WAIT_FOR_CONTEXT),
    ONE(cuEventSynchronize, WAIT_FOR_EVENT, EVENT(cuEventSynchronize)),
    ONE(cuEventQuery, WAIT_FOR_EVENT, EVENT(cuEventQuery)),

    ON_STREAM(cuEventRecord, RECORD_EVENT, EVENT(cuEventRecord)),
    ON_STREAM(cuEventRecordWithFlags, RECORD_EVENT, EVENT(cuEventRecordWithFlags)),
    ONE(cuEventDestroy_v2, FORGET_EVENT, EVENT(cuEventDestroy_v2)),
    ON_STREAM(cuStreamWaitEvent, FOLLOW_EVENT, EVENT(cuStreamWaitEvent)),
    ON_STREAM(cuStreamBeginCapture, BEGIN_CAPTURE),
    ON_STREAM(cuStreamBeginCapture_v2, BEGIN_CAPTURE),
    ON_STREAM(cuStreamEndCapture, END_CAPTURE),
#if CUDA_VERSION >= 12030
    ON_STREAM(cuStreamBeginCaptureToGraph, BEGIN_CAPTURE),
#endif
#if CUDA_VERSION >= 12050
    ONE(cuCtxRecordEvent, FORGET_EVENT, EVENT(cuCtxRecordEvent)),
    ONE(cuGreenCtxRecordEvent, FORGET_EVENT, EVENT(cuGreenCtxRecordEvent)),
#endif
#if CUDA_VERSION >= 12080
    ON_STREAM(cuMemcpyBatchAsync, COPY, .name = COPY_ANYWHERE),
    ON_STREAM(cuMemcpy3DBatchAsync, COPY, .name = COPY_ANYWHERE),
#endif
#if CUDA_VERSION >= 13000
    ON_STREAM(cuMemcpyBatchAsync_v2, COPY, .name = COPY_ANYWHERE),
    ON_STREAM(cuMemcpy3DBatchAsync_v2, COPY, .name = COPY_ANYWHERE),
    ONE(cuCtxSynchronize_v2, WAIT_FOR_CONTEXT, .context = AT(cuCtxSynchronize_v2_params, ctx)),
#endif
};

static void *pointer_at(const void *parameters, size_t place) {
    void *pointer = NULL;
    if (parameters && place)
        memcpy(&pointer, (const char *)parameters + place - 1, sizeof pointer);
    return pointer;
}

/* The driver has not checked the arguments yet, so any of them may be null. */
static void read_details(const void *parameters, struct operation *operation) {
    if (operation->kind == OPERATION_KERNEL_EX) {
        const CUlaunchConfig *config = pointer_at(parameters, AT(cuLaunchKernelEx_params, config));
        operation->kind = OPERATION_KERNEL;
        operation->stream = config ? config->hStream : NULL;
    } else if (operation->kind == OPERATION_COPY_2D) {
        const CUDA_MEMCPY2D *copy = pointer_at(parameters, AT(cuMemcpy2D_v2_params, pCopy));
        operation->kind = OPERATION_COPY;
        operation->name =
            copy ? copy_name_of_types(copy->srcMemoryType, copy->dstMemoryType) : COPY_ANYWHERE;
    } else if (operation->kind == OPERATION_COPY_3D) {
        const CUDA_MEMCPY3D *copy = pointer_at(parameters, AT(cuMemcpy3D_v2_params, pCopy));
        operation->kind = OPERATION_COPY;
        operation->name =
            copy ? copy_name_of_types(copy->srcMemoryType, copy->dstMemoryType) : COPY_ANYWHERE;
    } else if (operation->kind == OPERATION_BLOCKING_READ) {
        /* With nothing to copy, it need not wait. */
        const cuMemcpyDtoH_v2_params *read = parameters;
        if (!read || !read->ByteCount)
            operation->kind = OPERATION_COPY;
    }
}

bool operation_is_known(CUpti_CallbackId id) {
    return id < ARRAY_SIZE(shapes) && shapes[id].kind != OPERATION_NONE;
}

bool operation_read(CUpti_CallbackId id, const CUpti_CallbackData *data, struct operation *out) {
    if (!operation_is_known(id))
        return false;
    const struct shape *shape = &shapes[id];
    const void *parameters = data->functionParams;
    CUcontext named = pointer_at(parameters, shape->context);
    *out = (struct operation){shape->kind, shape->name, named ? named : data->context,
                              pointer_at(parameters, shape->stream),
                              pointer_at(parameters, shape->event)};
    read_details(parameters, out);
    if (!out->stream)
        out->stream = shape->is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    return true;
}
