/*
 * Tracing of calls, of work on a GPU, and of a program's own steps. Part of afterlog.h.
 *
 * $AFTERLOG_TRACE says which types are recorded. A type that is neither recorded nor subscribed to
 * costs one branch. Names need only last for the call. Nothing here is async-signal-safe.
 */
#ifndef AFTERLOG_TRACE_H
#define AFTERLOG_TRACE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Types, which are also the bits of a set of them. */
#define AFTERLOG_TRACE_API 1U
#define AFTERLOG_TRACE_KERNEL 2U
#define AFTERLOG_TRACE_COPY 4U
#define AFTERLOG_TRACE_SYNC 8U
#define AFTERLOG_TRACE_SPAN 16U
#define AFTERLOG_TRACE_ALL 31U

#define AFTERLOG_ALL_DEVICES (-1)
#define AFTERLOG_ALL_STREAMS UINT64_MAX

/* From the beginning of a call, launch or span to its end. It may end in another thread. */
struct afterlog_trace {
    uint64_t launch; /* of a kernel or copy: its number in this process, from 1; 0 if it is off */
    void *name_;
    uint64_t ticks_;
};

enum afterlog_phase {
    AFTERLOG_PHASE_BEGIN,
    AFTERLOG_PHASE_END,     /* on the host; a synchronization has only this */
    AFTERLOG_PHASE_COMPLETE /* on the device */
};

/* What a subscriber gets, and what afterlog_trace_complete() takes. What does not apply is 0. */
struct afterlog_event {
    unsigned type;
    enum afterlog_phase phase;
    const char *name;
    int result;
    int device;
    uint64_t stream;
    uint64_t launch;
    int64_t start_ns; /* on the device, by CLOCK_REALTIME; 0: unknown */
    uint64_t device_ns;
    uint64_t bytes;
};

AFTERLOG_API_ struct afterlog_trace afterlog_trace_begin_v1(unsigned type, const char *name,
                                                            int device, uint64_t stream);
AFTERLOG_API_ void afterlog_trace_end_v1(const struct afterlog_trace *trace, int result);
AFTERLOG_API_ void afterlog_trace_complete_v1(const struct afterlog_event *event);
AFTERLOG_API_ void afterlog_trace_sync_v1(int device, uint64_t stream, uint64_t last_launch);

/* Whether any of these types is recorded or subscribed to. */
AFTERLOG_INLINE_ int afterlog_trace_is_on(unsigned types) {
    return (__atomic_load_n(&afterlog_gates_v1[AFTERLOG_GATE_OF_TRACE_], __ATOMIC_RELAXED) &
            types) != 0;
}

AFTERLOG_INLINE_ struct afterlog_trace afterlog_trace_begin_(unsigned type, const char *name,
                                                             int device, uint64_t stream) {
#ifdef __cplusplus
    afterlog_trace off = afterlog_trace();
#else
    struct afterlog_trace off = {0, NULL, 0};
#endif
    return afterlog_trace_is_on(type) ? afterlog_trace_begin_v1(type, name, device, stream) : off;
}

AFTERLOG_INLINE_ struct afterlog_trace afterlog_trace_api(const char *name) {
    return afterlog_trace_begin_(AFTERLOG_TRACE_API, name, 0, 0);
}

AFTERLOG_INLINE_ struct afterlog_trace afterlog_trace_span(const char *name) {
    return afterlog_trace_begin_(AFTERLOG_TRACE_SPAN, name, 0, 0);
}

/* Before the work is handed to the driver. The name may be mangled. A stream is any number. */
AFTERLOG_INLINE_ struct afterlog_trace afterlog_trace_kernel(const char *name, int device,
                                                             uint64_t stream) {
    return afterlog_trace_begin_(AFTERLOG_TRACE_KERNEL, name, device, stream);
}

AFTERLOG_INLINE_ struct afterlog_trace afterlog_trace_copy(const char *name, int device,
                                                           uint64_t stream) {
    return afterlog_trace_begin_(AFTERLOG_TRACE_COPY, name, device, stream);
}

/* Ends any of those four. A result other than 0 is a failure, and then no work was launched. */
AFTERLOG_INLINE_ void afterlog_trace_end(struct afterlog_trace trace, int result) {
    if (trace.name_) {
        /* A copy, so that `trace` can stay in registers while tracing is off. */
        struct afterlog_trace begun = trace;
        afterlog_trace_end_v1(&begun, result);
    }
}

/*
 * The device has finished a kernel or a copy. `phase` is ignored. With a `launch` of 0 it is work
 * that had no launch of its own, such as a node of a graph, and is counted now.
 */
AFTERLOG_INLINE_ void afterlog_trace_complete(const struct afterlog_event *event) {
    if (afterlog_trace_is_on(event->type))
        afterlog_trace_complete_v1(event);
}

/* The number of the newest launch. Read it before waiting, as other threads may launch meanwhile.
 */
AFTERLOG_API_ uint64_t afterlog_trace_last_launch(void);

/* A wait has succeeded, so the launches up to `last_launch` on that stream did no harm. */
AFTERLOG_INLINE_ void afterlog_trace_sync(int device, uint64_t stream, uint64_t last_launch) {
    if (afterlog_trace_is_on(AFTERLOG_TRACE_SYNC))
        afterlog_trace_sync_v1(device, stream, last_launch);
}

/*
 * Says what the result of a failed call means, whether or not tracing is on. The first that is
 * fatal, as an error is that every later call repeats, is also an error marker.
 */
AFTERLOG_API_ void afterlog_trace_failure(const char *name, int result, const char *meaning,
                                          int is_fatal);

/* That call has failed, and has now succeeded at another try. A report leaves the failure out. */
AFTERLOG_API_ void afterlog_trace_retried(const char *name);

/*
 * Names a device, from 0 to 31 (-EINVAL). By its PCI address, such as "0000:3b:00.0" or NULL, the
 * collector tells which of the driver's faults concern this process. -ENOSPC: no shared memory.
 */
AFTERLOG_API_ int afterlog_trace_device(int device, const char *name, const char *pci_address);

/* Runs in the thread that caused the event. Events that it causes itself reach no subscriber. */
typedef void afterlog_subscriber(const struct afterlog_event *event, void *context);

/* For a set of types, whether or not they are recorded. There is room for 8 (-ENOSPC). */
AFTERLOG_API_ int afterlog_trace_subscribe(unsigned types, afterlog_subscriber *subscriber,
                                           void *context);

/*
 * Returns once no other thread is in that subscriber, unless it is called from a subscriber: then
 * it does not wait. -ENOENT: there is no such subscription.
 */
AFTERLOG_API_ int afterlog_trace_unsubscribe(afterlog_subscriber *subscriber, void *context);

#ifdef __cplusplus
}
#endif

#endif
