/* What tracing adds to a segment: totals by name, the last launches, and events in the rings. */
#pragma once

#include "shm/format/segment.h"

enum trace_type {
    TRACE_API = 1,
    TRACE_KERNEL = 2,
    TRACE_COPY = 4,
    TRACE_SYNC = 8,
    TRACE_SPAN = 16,
};

#define TRACE_NAME_COUNT_MAX 16384
#define TRACE_NAME_LENGTH_MAX 8192

struct trace_counts {
    uint64_t count; /* begun */
    uint64_t failures;
    uint64_t host_ticks;
    uint64_t completions;
    uint64_t device_ns;
    uint64_t bytes;
};

/* Followed by the name, ended by NUL. The first thread to use a name adds without a bus lock. */
struct trace_total {
    uint32_t size; /* with the name, a multiple of 64 */
    uint32_t id;   /* from 1 */
    uint32_t type;
    uint32_t reserved;
    struct trace_counts of_owner;
    struct trace_counts of_others;
};

struct totals_chunk {
    struct chunk chunk;
    uint64_t used; /* bytes of finished entries, which follow */
    uint8_t reserved[32];
};

#define LAUNCH_COUNT 1024
#define STRAGGLER_COUNT 32
#define SLOT_COUNT (LAUNCH_COUNT + STRAGGLER_COUNT)
#define EVERY_DEVICE (-1)
#define EVERY_STREAM UINT64_MAX

/* Each step has its time, so that an error marker's incident can go back to its own moment. */
struct trace_launch {
    uint64_t number; /* stored last; 0: unused, refused by the driver, or being written */
    uint64_t stream;
    uint64_t launched_ticks;
    uint64_t completed_ticks; /* 0: not yet */
    uint64_t synced_ticks;    /* 0: not yet */
    uint32_t name;
    int32_t device;
    int32_t tid;
    int32_t result; /* of its completion */
    uint64_t reserved;
};

struct trace_failure {
    uint64_t ticks; /* stored last; 0: none */
    int32_t result;
    int32_t tid;
    char name[240];
    char meaning[512];
};

struct trace_device {
    uint32_t is_named;
    uint32_t reserved;
    uint64_t address; /* by pci_address(), or 0 */
    char name[112];
};

struct trace_chunk {
    struct chunk chunk;
    uint64_t last_launch;
    uint64_t last_sync_ticks;
    /* Launches that lost their slot before any synchronization, and what would cover them all. */
    uint64_t unlisted;
    uint64_t unlisted_stream;
    int32_t unlisted_device;
    uint32_t reserved;
    /* By number, modulo LAUNCH_COUNT. Then stragglers: unfinished ones that had to leave those. */
    struct trace_launch launches[SLOT_COUNT];
    struct trace_failure first_failure;
    struct trace_failure fatal_failure;
    struct trace_device devices[DEVICE_COUNT];
    struct trace_failure last_failure; /* release 0.1.0's chunk ends before it */
};

/* An event is a record whose site has this component, no file, and a verb for its function. */
#define TRACE_COMPONENT "trace"

enum trace_verb {
    VERB_ENTER,
    VERB_LEAVE,
    VERB_LAUNCH,
    VERB_COMPLETE,
    VERB_SYNC,
    VERB_COUNT,
};

/* A record's arguments: as many of these as its verb has. */
struct trace_event {
    uint32_t name;
    union {
        int32_t result; /* on leaving */
        int32_t device;
    };
    union {
        uint64_t host_ticks; /* on leaving */
        uint64_t launch;
    };
    uint64_t stream;
    int64_t start_ns;
    uint64_t device_ns;
    uint64_t bytes;
};

static const struct {
    const char *name;
    size_t size;
    const char *format; /* for a reader that does not know events */
} trace_verbs[VERB_COUNT] = {
    [VERB_ENTER] = {"enter", offsetof(struct trace_event, result), "enter %u"},
    [VERB_LEAVE] = {"leave", offsetof(struct trace_event, stream), "leave %u %d %lu"},
    [VERB_LAUNCH] = {"launch", offsetof(struct trace_event, start_ns), "launch %u %d %lu %lx"},
    [VERB_COMPLETE] = {"complete", sizeof(struct trace_event),
                       "complete %u %d %lu %lx %ld %lu %lu"},
    [VERB_SYNC] = {"sync", offsetof(struct trace_event, start_ns), "sync %u %d %lu %lx"},
};

_Static_assert(sizeof(struct trace_total) == 112 && sizeof(struct totals_chunk) == 64,
               "segment format");
_Static_assert(sizeof(struct trace_launch) == 64 && sizeof(struct trace_event) == 48,
               "segment format");
_Static_assert(offsetof(struct trace_chunk, launches) == 64 &&
                   offsetof(struct trace_chunk, last_failure) == 73280,
               "segment format");
