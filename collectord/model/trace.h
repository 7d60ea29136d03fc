/* An incident's trace.json. docs/formats.md says what each key means; see also record.h. */
#pragma once

#include "collectord/model/record.h"
#include "shm/format/trace.h"

struct gpu_device {
    void *stored;
    int64_t device;
    const char *name;
    const char *address;
};

struct failed_call {
    void *stored;
    const char *name;
    int64_t result;
    const char *meaning;
    int64_t tid;
    int64_t time_ns;
};

struct gpu_launch {
    void *stored;
    uint64_t launch;
    enum trace_type type; /* 0: unknown */
    const char *name;
    int64_t device;
    uint64_t stream;
    int64_t tid;
    int64_t time_ns;
    int64_t completed_ns;
    struct optional result;
};

struct name_total {
    void *stored;
    enum trace_type type; /* 0: unknown */
    const char *name;
    uint64_t count;
    uint64_t failures;
    uint64_t completions;
    int64_t cpu_ns;
    uint64_t gpu_ns;
    uint64_t bytes;
};

struct trace {
    void *stored;
    struct gpu_device *devices;
    size_t device_count;
    struct failed_call *first_failure;
    struct failed_call *fatal_failure;
    struct failed_call *last_failure;
    uint64_t last_launch;
    int64_t last_sync_ns;
    uint64_t unlisted;
    bool overtaken;
    struct gpu_launch *launches;
    size_t launch_count;
    struct name_total *totals;
    size_t total_count;
};

extern const struct record_type trace_record, gpu_device_record, failed_call_record,
    gpu_launch_record, name_total_record;

static inline void trace_free(struct trace *trace) {
    record_free(&trace_record, trace);
}

static inline void trace_free_pointer(struct trace **trace) {
    trace_free(*trace);
}
#define auto_trace __attribute__((unused, cleanup(trace_free_pointer)))
