/* The part of NCCL's profiler interface that we use. NCCL installs no header for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum event_type {
    EVENT_COLLECTIVE = 1 << 1, /* queued for the GPU */
    EVENT_MESSAGE = 1 << 2,
    EVENT_KERNEL_CHANNEL = 1 << 6,  /* a part of either, running on the GPU */
    EVENT_COLLECTIVE_CALL = 1 << 9, /* from version 5 */
    EVENT_MESSAGE_CALL = 1 << 10,
};

struct event {
    uint64_t type; /* in version 4 one byte, and padding */
    void *parent;  /* our handle for it */
    int rank;
    union {
        struct {
            const char *function;
            size_t count;
            const char *datatype;
            int root;
            void *stream;
            bool is_captured;
        } collective_call;
        struct {
            const char *function;
            size_t count;
            const char *datatype;
            void *stream;
            bool is_captured;
        } message_call;
        struct {
            uint64_t sequence; /* among those with the same function */
            const char *function;
            const void *input;
            void *output;
            size_t count;
            int root;
            const char *datatype;
            uint8_t channel_count;
        } collective;
        struct {
            const char *function;
            void *buffer;
            const char *datatype;
            size_t count;
            int peer;
        } message;
    };
};

/* Each function returns 0 for success. */
struct profiler {
    const char *name;
    union {
        int (*v4)(void **context, int *mask, const char *name, uint64_t id, int node_count,
                  int size, int rank);
        int (*v5)(void **context, uint64_t id, int *mask, const char *name, int node_count,
                  int size, int rank);
    } init;
    int (*start_event)(void *context, void **handle, const struct event *event);
    int (*stop_event)(void *handle);
    int (*record_state)(void *handle, int state, void *arguments);
    int (*finalize)(void *context);
};

extern const struct profiler profiler_v4, profiler_v5;
