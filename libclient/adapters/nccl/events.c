/* Records NCCL's and RCCL's calls from their profiler's events. No function here ever fails. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "libclient/adapters/nccl/profiler.h"
#include "libclient/adapters/recorder/recorder.h"
#include "libclient/core/switches.h"

#define KNOWN_NAME_COUNT 16

/* A handle is a number, which cannot dangle: the ticks of its call, a kind and the call's slot. */
#define SLOT_BITS 8
#define HANDLE_OF_CHANNEL (UINT64_C(1) << SLOT_BITS)
#define HANDLE_TICKS_SHIFT (SLOT_BITS + 2)
#define HANDLE_IS_SET (HANDLE_OF_CHANNEL << 1)
/* For the call of a message that a graph has captured. */
#define HANDLE_CAPTURED ((void *)1)

_Static_assert(RECORDED_CALL_COUNT == 1 << SLOT_BITS, "a handle holds a slot");

struct communicator {
    struct group *group;                       /* or NULL */
    uint64_t next_sequences[KNOWN_NAME_COUNT]; /* by operation, as version 4 gives them */
};

/* A call's parts on the GPU. */
static struct progress {
    struct group *group;
    int expected; /* 0: as many as start */
    int started;
    int stopped;
} progress[RECORDED_CALL_COUNT];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t communicator_count;
/* Given out where memory has run out. */
static struct communicator unrecorded;

static uint16_t operation_of(const char *function) {
    /* NCCL's names are constants, so their addresses tell them apart. */
    static struct {
        const char *function;
        uint16_t operation;
    } known[KNOWN_NAME_COUNT];
    static const struct collectives_chunk *known_in;
    size_t at = 0;
    for (; known_in == recorder.chunk && at < KNOWN_NAME_COUNT && load_acquire(&known[at].function);
         at++)
        if (known[at].function == function)
            return known[at].operation;
    pthread_mutex_lock(&lock);
    if (known_in != recorder.chunk)
        memset(known, 0, sizeof known);
    known_in = recorder.chunk;
    enum call_kind kind = strcmp(function, "Send") == 0   ? CALL_SENDS
                          : strcmp(function, "Recv") == 0 ? CALL_RECEIVES
                                                          : CALL_COLLECTIVE;
    uint16_t operation = recorder_add_operation(function, kind, kind == CALL_COLLECTIVE);
    if (at < KNOWN_NAME_COUNT && !known[at].function) {
        known[at].operation = operation;
        store_release(&known[at].function, function);
    }
    pthread_mutex_unlock(&lock);
    return operation;
}

/* The names end in their number of bits, as "ncclFloat32" and "ncclFloat8e4m3" nearly do. */
static int64_t bytes_of(size_t count, const char *datatype) {
    int64_t bits = 0;
    while (datatype && *datatype && (*datatype < '0' || *datatype > '9'))
        datatype++;
    for (; datatype && *datatype >= '0' && *datatype <= '9'; datatype++)
        bits = bits * 10 + (*datatype - '0');
    return bits >= 8 ? (int64_t)count * (bits / 8) : UNKNOWN_SIZE;
}

static void *handle_of(const struct recorded_call *call) {
    return call ? (void *)(call->ticks << HANDLE_TICKS_SHIFT | HANDLE_IS_SET |
                           (uint64_t)(call - recorder.chunk->calls))
                : NULL;
}

/* NULL if its slot has been taken since. */
static struct recorded_call *call_of(const void *handle) {
    struct recorded_call *call = &recorder.chunk->calls[(uintptr_t)handle % RECORDED_CALL_COUNT];
    return ((uintptr_t)handle & ~HANDLE_OF_CHANNEL) == (uintptr_t)handle_of(call) ? call : NULL;
}

static struct progress *progress_of(const struct recorded_call *call) {
    return &progress[call - recorder.chunk->calls];
}

static void *begin(struct group *group, const char *function, size_t count, const char *datatype,
                   int peer) {
    if (!function)
        return NULL;
    uint16_t operation = operation_of(function);
    bool has_peer = recorder.chunk->operations[operation].kind != CALL_COLLECTIVE ||
                    strcmp(function, "Broadcast") == 0 || strcmp(function, "Reduce") == 0;
    struct recorded_call *call =
        recorder_begin(&(struct new_call){.ticks = recorder_ticks(),
                                          .group = group,
                                          .bytes = bytes_of(count, datatype),
                                          .peer = has_peer ? peer : -1,
                                          .tag = -1,
                                          .operation = operation,
                                          .state = CALL_QUEUED});
    if (call)
        *progress_of(call) = (struct progress){.group = group};
    return handle_of(call);
}

static void note_graph(void) {
    if (!(load_relaxed(&recorder.chunk->flags) & COLLECTIVES_REPLAYED))
        recorder_set_flags(COLLECTIVES_REPLAYED, true);
}

static void *begin_channel(void *parent) {
    struct recorded_call *call = call_of(parent);
    if (!call || call->state == CALL_FINISHED)
        return NULL;
    if (add_relaxed(&progress_of(call)->started, 1) == 1)
        recorder_await(call, CALL_RUNNING, recorder_ticks());
    return (void *)((uintptr_t)parent | HANDLE_OF_CHANNEL);
}

static void *expect_channels(void *handle, int count) {
    struct recorded_call *call = call_of(handle);
    if (call)
        store_relaxed(&progress_of(call)->expected, count);
    return handle;
}

/*
 * Version 4 does not say that a collective is a graph's. Only the ranks with network work hear of a
 * replay, which repeats its number, and from then on their counts cannot be compared.
 */
static void *begin_collective_v4(struct communicator *communicator, const struct event *event) {
    const char *function = event->collective.function;
    uint64_t *next =
        &communicator->next_sequences[function ? operation_of(function) % KNOWN_NAME_COUNT : 0];
    if (event->collective.sequence < *next) {
        store_relaxed(&communicator->group->id, 0);
        note_graph();
    }
    *next = event->collective.sequence + 1;
    return begin(communicator->group, function, event->collective.count, event->collective.datatype,
                 event->collective.root);
}

static void *on_event(struct communicator *communicator, const struct event *event, uint64_t type,
                      bool has_calls) {
    if (!recorder.chunk || !communicator || !communicator->group)
        return NULL;
    switch (type) {
    case EVENT_COLLECTIVE_CALL:
        if (event->collective_call.is_captured)
            note_graph();
        return begin(communicator->group, event->collective_call.function,
                     event->collective_call.count, event->collective_call.datatype,
                     event->collective_call.root);
    case EVENT_MESSAGE_CALL:
        if (event->message_call.is_captured)
            note_graph();
        return event->message_call.is_captured ? HANDLE_CAPTURED : NULL;
    case EVENT_COLLECTIVE:
        return expect_channels(has_calls ? event->parent : begin_collective_v4(communicator, event),
                               event->collective.channel_count);
    case EVENT_MESSAGE:
        return has_calls && event->parent == HANDLE_CAPTURED
                   ? NULL
                   : begin(communicator->group, event->message.function, event->message.count,
                           event->message.datatype, event->message.peer);
    case EVENT_KERNEL_CHANNEL:
        return begin_channel(event->parent);
    default:
        return NULL;
    }
}

static int start_event_v4(void *context, void **handle, const struct event *event) {
    *handle = on_event(context, event, (uint8_t)event->type, false);
    return 0;
}

static int start_event_v5(void *context, void **handle, const struct event *event) {
    *handle = on_event(context, event, event->type, true);
    return 0;
}

/* The end of any other event means only that the call is queued. */
static int stop_event(void *handle) {
    struct recorded_call *call =
        recorder.chunk && ((uintptr_t)handle & HANDLE_OF_CHANNEL) ? call_of(handle) : NULL;
    struct progress *parts = call ? progress_of(call) : NULL;
    if (!parts || call->state != CALL_RUNNING)
        return 0;
    int stopped = add_relaxed(&parts->stopped, 1);
    if (stopped >= load_relaxed(&parts->started) && stopped >= load_relaxed(&parts->expected)) {
        swap_if(&parts->group->queued_ticks, call->ticks, 0);
        recorder_finish(call, CALL_FINISHED, recorder_ticks());
    }
    return 0;
}

static int record_state(void *handle, int state, void *arguments) {
    (void)handle, (void)state, (void)arguments;
    return 0;
}

static int init_v5(void **context, uint64_t id, int *mask, const char *name, int node_count,
                   int size, int rank) {
    (void)node_count;
    int saved_errno = errno;
    struct communicator *communicator = calloc(1, sizeof *communicator);
    *context = communicator ? communicator : &unrecorded;
    pthread_mutex_lock(&lock);
    if (communicator && recorder_start(LIBRARY_NCCL)) {
        /* These events make NCCL's proxy poll, and add a callback to captured graphs. */
        bool follows_gpu = switch_parse(getenv("AFTERLOG_NCCL_KERNELS") ?: "off") == 1;
        communicator->group = recorder_add_group(id | 2, size, rank, name);
        recorder_set_flags(COLLECTIVES_LEFT, false);
        store_relaxed(mask,
                      EVENT_COLLECTIVE | EVENT_MESSAGE | (follows_gpu ? EVENT_KERNEL_CHANNEL : 0));
    }
    communicator_count++;
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return 0;
}

static int init_v4(void **context, int *mask, const char *name, uint64_t id, int node_count,
                   int size, int rank) {
    return init_v5(context, id, mask, name, node_count, size, rank);
}

static int finalize(void *context) {
    struct communicator *communicator = context;
    pthread_mutex_lock(&lock);
    /* A call that still runs here was aborted, as PyTorch's watchdog does after its timeout. */
    for (size_t i = 0; recorder.chunk && i < RECORDED_CALL_COUNT; i++)
        if (progress[i].group == communicator->group &&
            recorder.chunk->calls[i].state == CALL_RUNNING)
            recorder_finish(&recorder.chunk->calls[i], CALL_FAILED, recorder_ticks());
    recorder_release_group(communicator->group);
    if (--communicator_count == 0 && recorder.chunk)
        recorder_set_flags(COLLECTIVES_LEFT, true);
    pthread_mutex_unlock(&lock);
    if (communicator != &unrecorded)
        free(communicator);
    return 0;
}

const struct profiler profiler_v4 = {"afterlog", {.v4 = init_v4}, start_event_v4,
                                     stop_event, record_state,    finalize};
const struct profiler profiler_v5 = {"afterlog", {.v5 = init_v5}, start_event_v5,
                                     stop_event, record_state,    finalize};
