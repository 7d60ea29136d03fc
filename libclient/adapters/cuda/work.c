#include "libclient/adapters/cuda/work.h"

#include "libclient/adapters/cuda/events.h"
#include "libclient/adapters/cuda/graphs.h"
#include "libclient/adapters/cuda/pending.h"

#define TOLD_COUNT 16
#define UNKNOWN_KERNEL "[unknown kernel]"

static void begin_launch(struct work *work, const CUpti_CallbackData *data) {
    const struct operation *operation = &work->operation;
    const struct position *at = &work->position;
    work->position = streams_begin_launch(operation->context, operation->stream);
    if (at->capture)
        return;
    struct pending launch = {.stream = at->stream,
                             .graph_before = graphs_take(at->stream),
                             .name = operation->name,
                             .correlation = data->correlationId,
                             .device = at->device,
                             .is_graph = operation->kind == OPERATION_GRAPH};
    /* CUPTI sets symbolName only for kernels. */
    if (operation->kind == OPERATION_KERNEL && !data->symbolName)
        launch.name = UNKNOWN_KERNEL;
    if (operation->kind == OPERATION_KERNEL || launch.is_graph) {
        launch.type = AFTERLOG_TRACE_KERNEL;
        work->trace = afterlog_trace_kernel(launch.name ? launch.name : data->symbolName,
                                            at->device, at->stream);
    } else {
        launch.type = AFTERLOG_TRACE_COPY;
        work->trace = afterlog_trace_copy(launch.name, at->device, at->stream);
    }
    launch.number = work->trace.launch;
    pending_add(&launch);
}

bool work_begin(struct work *work, CUpti_CallbackId id, const CUpti_CallbackData *data) {
    const struct operation *operation = &work->operation;
    if (!operation_read(id, data, &work->operation))
        return false;
    work->trace = (struct afterlog_trace){0};
    switch (operation->kind) {
    case OPERATION_KERNEL:
    case OPERATION_GRAPH:
    case OPERATION_COPY:
    case OPERATION_BLOCKING_READ:
        begin_launch(work, data);
        break;
    case OPERATION_RECORD_EVENT:
        events_forget(operation->event);
        work->position = streams_position(operation->context, operation->stream);
        break;
    case OPERATION_WAIT_FOR_STREAM:
    case OPERATION_END_CAPTURE:
        work->position = streams_position(operation->context, operation->stream);
        break;
    case OPERATION_WAIT_FOR_CONTEXT:
        work->position.last_launch = streams_last_launch_of(operation->context);
        break;
    case OPERATION_WAIT_FOR_EVENT:
    case OPERATION_FOLLOW_EVENT:
        work->position = events_get(operation->event);
        break;
    case OPERATION_FORGET_EVENT:
        events_forget(operation->event);
        break;
    default:
        break;
    }
    return true;
}

static void sync_until(const struct position *at, uint64_t last_launch) {
    if (at->stream && !at->capture)
        graphs_sync(at->device, at->stream, last_launch);
}

/* A loop that polls finished work would else look like progress. */
static void sync_if_news(const struct position *at) {
    static __thread struct {
        uint64_t stream;
        uint64_t last_launch;
    } told[TOLD_COUNT];
    __typeof__(*told) *last = &told[at->stream % TOLD_COUNT];
    if (at->capture || (last->stream == at->stream && last->last_launch >= at->last_launch))
        return;
    last->stream = at->stream;
    last->last_launch = at->last_launch;
    sync_until(at, at->last_launch);
}

static void end_launch(const struct work *work, int result) {
    const struct position *at = &work->position;
    uint64_t number = work->trace.launch;
    streams_end_launch(at, work->operation.stream);
    if (result || !number)
        return;
    if (work->operation.kind == OPERATION_GRAPH)
        graphs_add(at->device, at->stream, number);
    /* It covers itself too, unless another thread's launch lies between. */
    if (work->operation.kind == OPERATION_BLOCKING_READ)
        sync_until(at, number == at->last_launch + 1 ? number : at->last_launch);
}

static void end_wait_for_event(const struct work *work) {
    /* If another thread has recorded it again, the wait may have been for that. */
    struct position now = events_get(work->operation.event);
    if (now.stream == work->position.stream)
        sync_if_news(&work->position);
}

/* A capture that has gone wrong ends too, but only by a call that is allowed to end it. */
static bool ends_capture(int result) {
    return result != CUDA_ERROR_STREAM_CAPTURE_UNMATCHED &&
           result != CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
}

void work_end(const struct work *work, int result) {
    const struct operation *operation = &work->operation;
    const struct position *at = &work->position;
    switch (operation->kind) {
    case OPERATION_KERNEL:
    case OPERATION_GRAPH:
    case OPERATION_COPY:
    case OPERATION_BLOCKING_READ:
        end_launch(work, result);
        break;
    case OPERATION_WAIT_FOR_STREAM:
        if (!result)
            sync_if_news(at);
        break;
    case OPERATION_WAIT_FOR_CONTEXT:
        if (!result)
            streams_sync_context(operation->context, at->last_launch);
        break;
    case OPERATION_WAIT_FOR_EVENT:
        if (!result)
            end_wait_for_event(work);
        break;
    case OPERATION_RECORD_EVENT:
        if (!result)
            events_set(operation->event, at);
        break;
    case OPERATION_FOLLOW_EVENT:
        if (!result && at->capture)
            streams_join_capture(operation->context, operation->stream, at->capture);
        break;
    case OPERATION_BEGIN_CAPTURE:
        if (!result)
            streams_begin_capture(operation->context, operation->stream);
        break;
    case OPERATION_END_CAPTURE:
        if (at->capture && ends_capture(result))
            streams_end_capture(at->capture);
        break;
    default:
        break;
    }
}
