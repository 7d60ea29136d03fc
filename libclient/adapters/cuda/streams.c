/* What does not fit in the tables is forgotten. That keeps launches listed, and clears none. */
#include "libclient/adapters/cuda/streams.h"

#include <afterlog.h>
#include <pthread.h>

#include "libclient/adapters/cuda/cupti_library.h"
#include "libclient/adapters/cuda/driver.h"
#include "libclient/adapters/cuda/graphs.h"
#include "libclient/adapters/cuda/helper.h"
#include "shm/base/util.h"

#define CONTEXT_COUNT 256
#define SET_BITS 9
#define SET_SIZE 8
#define STREAM_COUNT (SET_SIZE << SET_BITS)
#define UNKNOWN_DEVICE (-1)

/* Launches that have a number but may not have reached the driver. No wait covers those. */
struct underway {
    unsigned count;
    uint64_t last_before;
};

struct context {
    CUcontext handle;
    int device;
    bool has_launched;
    struct underway underway;
};

/* A default stream has no handle, and goes by its context's. */
struct stream_key {
    const void *handle;
    uint64_t variant;
};

enum {
    VARIANT_CREATED,
    VARIANT_LEGACY,
    VARIANT_OF_FIRST_THREAD
};

struct stream {
    struct stream_key key;
    struct context *context;
    uint64_t number; /* 0 until it is used */
    uint64_t capture;
    uint64_t last_use;
    struct underway underway;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context contexts[CONTEXT_COUNT];
static struct stream streams[STREAM_COUNT];
static uint64_t stream_count;
static uint64_t capture_count;
static uint64_t use_count;

static uint64_t last_launch_before(const struct underway *underway) {
    return underway->count ? underway->last_before : afterlog_trace_last_launch();
}

static void underway_add(struct underway *underway) {
    underway->last_before = last_launch_before(underway);
    underway->count++;
}

static struct context *find_context(CUcontext handle) {
    for (size_t i = 0; i < CONTEXT_COUNT; i++)
        if (contexts[i].handle == handle)
            return &contexts[i];
    return NULL;
}

/* Takes the lock. NULL if there is no such context. */
static struct context *lock_context(CUcontext handle) {
    pthread_mutex_lock(&lock);
    struct context *context = handle ? find_context(handle) : NULL;
    if (context || !handle)
        return context;
    /* CUPTI may hold locks of its own in callbacks, so it is never called under ours. */
    pthread_mutex_unlock(&lock);
    uint32_t device;
    bool is_valid = cupti.GetDeviceId(handle, &device) == CUPTI_SUCCESS;
    if (is_valid) {
        driver_note_device((int)device);
        helper_wake();
    }
    pthread_mutex_lock(&lock);
    context = find_context(handle);
    if (!context && is_valid && (context = find_context(NULL)))
        *context = (struct context){handle, .device = (int)device};
    return context;
}

static struct stream_key key_of(CUcontext current, CUstream stream) {
    static uint64_t last_variant = VARIANT_OF_FIRST_THREAD - 1;
    static __thread uint64_t own_variant;
    if (stream == CU_STREAM_LEGACY)
        return (struct stream_key){current, VARIANT_LEGACY};
    if (stream != CU_STREAM_PER_THREAD)
        return (struct stream_key){stream, VARIANT_CREATED};
    own_variant = own_variant ? own_variant : ++last_variant;
    return (struct stream_key){current, own_variant};
}

static bool has_key(const struct stream *stream, struct stream_key key) {
    return stream->context && stream->key.handle == key.handle &&
           stream->key.variant == key.variant;
}

/* The stream's entry, or else the entry to reuse for it. */
static struct stream *slot_of(struct stream_key key) {
    struct stream *set =
        &streams[SET_SIZE * hash_word((uintptr_t)key.handle + key.variant, SET_BITS)];
    struct stream *oldest = set;
    for (struct stream *each = set; each < set + SET_SIZE; each++) {
        if (has_key(each, key))
            return each;
        if (each->last_use < oldest->last_use)
            oldest = each;
    }
    return oldest;
}

/* Takes the lock. NULL if the stream is unknown and there is no context to assume. */
static struct stream *lock_stream(CUcontext current, CUstream handle) {
    struct context *context = lock_context(current);
    struct stream_key key = key_of(current, handle);
    struct stream *stream = slot_of(key);
    if (!has_key(stream, key)) {
        if (!context)
            return NULL;
        *stream = (struct stream){key, .context = context};
    }
    stream->number = stream->number ? stream->number : ++stream_count;
    stream->last_use = ++use_count;
    return stream;
}

void streams_add_context(CUcontext context) {
    lock_context(context);
    pthread_mutex_unlock(&lock);
}

void streams_remove_context(CUcontext handle) {
    pthread_mutex_lock(&lock);
    struct context *context = find_context(handle);
    for (size_t i = 0; context && i < STREAM_COUNT; i++)
        if (streams[i].context == context)
            streams[i] = (struct stream){0};
    if (context)
        *context = (struct context){0};
    pthread_mutex_unlock(&lock);
}

void streams_add(CUcontext owner, CUstream stream) {
    struct context *context = lock_context(owner);
    struct stream_key key = {stream, VARIANT_CREATED};
    *slot_of(key) = (struct stream){key, context, .last_use = ++use_count};
    pthread_mutex_unlock(&lock);
}

void streams_remove(CUstream handle) {
    pthread_mutex_lock(&lock);
    struct stream_key key = {handle, VARIANT_CREATED};
    struct stream *stream = slot_of(key);
    if (has_key(stream, key))
        *stream = (struct stream){0};
    pthread_mutex_unlock(&lock);
}

static struct position position_in(const struct stream *stream) {
    if (!stream)
        return (struct position){.device = UNKNOWN_DEVICE};
    return (struct position){stream->number, last_launch_before(&stream->underway), stream->capture,
                             stream->context->handle, stream->context->device};
}

struct position streams_position(CUcontext current, CUstream stream) {
    struct position position = position_in(lock_stream(current, stream));
    pthread_mutex_unlock(&lock);
    return position;
}

struct position streams_begin_launch(CUcontext current, CUstream handle) {
    struct stream *stream = lock_stream(current, handle);
    struct position position = position_in(stream);
    if (stream && !stream->capture) {
        stream->context->has_launched = true;
        underway_add(&stream->underway);
        underway_add(&stream->context->underway);
    }
    pthread_mutex_unlock(&lock);
    return position;
}

void streams_end_launch(const struct position *position, CUstream handle) {
    if (!position->stream || position->capture)
        return;
    pthread_mutex_lock(&lock);
    struct stream *stream = slot_of(key_of(position->context, handle));
    struct context *context = find_context(position->context);
    if (stream->number == position->stream)
        stream->underway.count--;
    if (context && context->underway.count)
        context->underway.count--;
    pthread_mutex_unlock(&lock);
}

uint64_t streams_last_launch_of(CUcontext handle) {
    const struct context *context = lock_context(handle);
    uint64_t last_launch = context ? last_launch_before(&context->underway) : 0;
    pthread_mutex_unlock(&lock);
    return last_launch;
}

static bool shares_device(const struct context *context) {
    for (const struct context *other = contexts; other < contexts + CONTEXT_COUNT; other++)
        if (other != context && other->has_launched && other->device == context->device)
            return true;
    return false;
}

void streams_sync_context(CUcontext handle, uint64_t last_launch) {
    const struct context *context = lock_context(handle);
    int device = context ? context->device : UNKNOWN_DEVICE;
    bool goes_by_stream = context && shares_device(context);
    for (size_t i = 0; goes_by_stream && i < STREAM_COUNT; i++) {
        uint64_t number = streams[i].context == context ? streams[i].number : 0;
        if (number) {
            /* A subscriber to the trace could take any time. */
            pthread_mutex_unlock(&lock);
            graphs_sync(device, number, last_launch);
            pthread_mutex_lock(&lock);
        }
    }
    pthread_mutex_unlock(&lock);
    if (context && !goes_by_stream)
        graphs_sync(device, AFTERLOG_ALL_STREAMS, last_launch);
}

void streams_begin_capture(CUcontext current, CUstream handle) {
    struct stream *stream = lock_stream(current, handle);
    if (stream)
        stream->capture = ++capture_count;
    pthread_mutex_unlock(&lock);
}

void streams_join_capture(CUcontext current, CUstream handle, uint64_t capture) {
    struct stream *stream = lock_stream(current, handle);
    for (size_t i = 0; stream && !stream->capture && i < STREAM_COUNT; i++)
        if (streams[i].capture == capture)
            stream->capture = capture;
    pthread_mutex_unlock(&lock);
}

void streams_end_capture(uint64_t capture) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        if (streams[i].capture == capture)
            streams[i].capture = 0;
    pthread_mutex_unlock(&lock);
}
