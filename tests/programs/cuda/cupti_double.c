/*
 * As CUPTI's headers say: it gives only what was enabled, holds a buffer back until all its work
 * has ended, and loses the times that lie in a lost context's memory.
 */
#include <pthread.h>
#include <unistd.h>

#include "cuda_toolkit.h"
#include "cupti_names.h"
#include "tests/programs/cuda/doubles.h"

#define ID_COUNT 1024
#define DOMAIN_COUNT 8

union record {
    KERNEL_RECORD kernel;
    COPY_RECORD copy;
    PEER_COPY_RECORD peer;
    MEMSET_RECORD fill;
};

struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t used;
    bool is_incomplete;
    struct buffer *next;
};

static CUpti_CallbackFunc subscriber;
static bool callbacks[DOMAIN_COUNT][ID_COUNT];
static bool kinds[CUPTI_ACTIVITY_KIND_COUNT];
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t delivered = PTHREAD_COND_INITIALIZER;
static struct buffer *buffers; /* newest first */
static bool is_torn_down;
static bool has_pinned_times;
static bool has_lost_context;
static size_t timing_buffers_max = 250;
static size_t callback_count;

static void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    const CUpti_CallbackData *call = data;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && call->callbackSite == CUPTI_API_EXIT)
        has_lost_context |= *(const int *)call->functionReturnValue == CUDA_ERROR_ILLEGAL_ADDRESS;
    if (!subscriber || !callbacks[domain][id])
        return;
    __atomic_add_fetch(&callback_count, 1, __ATOMIC_RELAXED);
    subscriber(NULL, domain, id, data);
}

static size_t count_callbacks(void) {
    return callback_count;
}

#define RECORD_OF(work, ...)                                                        \
    {                                                                               \
        .kind = (work)->kind, .start = (work)->ns ? 1000 : 0,                       \
        .end = (work)->ns ? 1000 + (work)->ns : 0, .deviceId = (work)->device,      \
        .correlationId = (work)->correlation, .graphId = (work)->graph, __VA_ARGS__ \
    }

static union record record_of(const struct device_work *work) {
    switch (work->kind) {
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return (union record){
            .copy = RECORD_OF(work, .bytes = work->bytes, .copyKind = work->direction)};
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return (union record){.peer = RECORD_OF(work, .bytes = work->bytes)};
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return (union record){.fill = RECORD_OF(work, .bytes = work->bytes)};
    default:
        return (union record){.kernel = RECORD_OF(work, .name = work->name)};
    }
}

static void make_room(void) {
    if (buffers && buffers->used + sizeof(union record) <= buffers->size)
        return;
    struct buffer added = {.next = buffers};
    size_t records_max;
    request(&added.bytes, &added.size, &records_max);
    /* As some versions do. */
    if (!added.bytes)
        abort();
    buffers = memcpy(malloc(sizeof added), &added, sizeof added);
}

static void record(const struct device_work *work) {
    if (!kinds[work->kind])
        return;
    pthread_mutex_lock(&lock);
    /* Without a limit, a graph's nodes would take the device's memory. */
    if (work->graph && timing_buffers_max > 32)
        abort();
    make_room();
    *(union record *)(buffers->bytes + buffers->used) = record_of(work);
    buffers->used += sizeof(union record);
    buffers->is_incomplete |= work->never_ends || double_is("holds_back");
    pthread_mutex_unlock(&lock);
}

static void await_delivery(void) {
    pthread_mutex_lock(&lock);
    while (buffers)
        pthread_cond_wait(&delivered, &lock);
    pthread_mutex_unlock(&lock);
}

static void tear_down(void) {
    is_torn_down = true;
}

__attribute__((constructor)) static void attach(void) {
    cupti_hooks = (struct cupti_hooks){call_back, record, await_delivery, count_callbacks};
}

CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = double_is("newer") ? 990000 : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str) {
    *str = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : "another";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                           void *userdata) {
    if (subscriber || double_is("taken"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (double_is("broken"))
        return CUPTI_ERROR_NOT_INITIALIZED;
    atexit(tear_down);
    *handle = userdata;
    subscriber = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    (void)handle;
    subscriber = NULL;
    memset(callbacks, 0, sizeof callbacks);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name) {
    static const char *const driver[ID_COUNT] = {DRIVER_NAMES};
    static const char *const runtime[ID_COUNT] = {RUNTIME_NAMES};
    *name = cbid >= ID_COUNT                       ? NULL
            : domain == CUPTI_CB_DOMAIN_DRIVER_API ? driver[cbid]
                                                   : runtime[cbid];
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid) {
    (void)handle;
    callbacks[domain][cbid] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId) {
    *deviceId = context->device;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted) {
    /* That would take a profiler's records from it, or give it another's buffers. */
    if (!subscriber || buffers || double_is("forbids_activity"))
        abort();
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    /* The first would make kernels run one at a time. */
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL || !request)
        abort();
    kinds[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    kinds[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize,
                                      void *value) {
    if (attr == CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED &&
        *valueSize == sizeof(uint8_t))
        has_pinned_times = *(uint8_t *)value;
    else if (attr == CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT && *valueSize == sizeof(size_t))
        timing_buffers_max = *(size_t *)value;
    else
        abort();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **next) {
    uint8_t *at = *next ? (uint8_t *)*next + sizeof(union record) : buffer;
    if (at >= buffer + validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *next = (CUpti_Activity *)at;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *count) {
    (void)context;
    (void)streamId;
    *count = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    if (is_torn_down)
        abort();
    while (double_is("hangs"))
        pause();
    pthread_mutex_lock(&lock);
    for (struct buffer **link = &buffers; *link;) {
        struct buffer *buffer = *link;
        if (buffer->is_incomplete && !(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)) {
            link = &buffer->next;
            continue;
        }
        *link = buffer->next;
        complete(NULL, 0, buffer->bytes, buffer->size,
                 has_lost_context && !has_pinned_times ? 0 : buffer->used);
        free(buffer);
    }
    pthread_cond_broadcast(&delivered);
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}
