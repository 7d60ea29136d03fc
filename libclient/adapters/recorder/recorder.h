/*
 * Writes a chunk of collectives. Each adapter links a copy, and so records one library. Any thread
 * may call these, but those that start or add something must take turns.
 */
#pragma once

#include "shm/base/util.h"
#include "shm/format/collectives.h"

/* Its chunk is NULL until recorder_start() succeeds, and again in a child of fork. */
extern __attribute__((visibility("hidden"))) struct collectives_grant recorder;
/* In ticks, roughly. A wait is long from there on. */
extern __attribute__((visibility("hidden"))) uint64_t recorder_millisecond;

bool recorder_start(enum job_library library);
void recorder_set_flags(uint32_t flags, bool is_set);
/* Returns its index, also if it was added before. Past OPERATION_COUNT all share the last. */
uint16_t recorder_add_operation(const char *name, enum call_kind kind, bool has_equal_sizes);
/* NULL if there is no room. `name` may be NULL. */
struct group *recorder_add_group(uint64_t id, int size, int rank, const char *name);
/* Its counts stay readable for a while, since other ranks may still wait in it. */
void recorder_release_group(struct group *group);

struct new_call {
    uint64_t ticks;
    struct group *group; /* may be NULL */
    int64_t bytes;
    int32_t peer;
    int32_t tag;
    enum call_state state;
    uint16_t operation;
    bool only_peeks; /* at a message, which it leaves for another call */
};

static inline uint64_t recorder_ticks(void) {
    return clock_ticks(recorder.clock);
}

/* Whether another thread has made calls too. Until then no locked instruction is needed. */
bool recorder_has_threads(void);

/* Counts and records a call. NULL if too many are unfinished; it is then only counted. */
struct recorded_call *recorder_begin(const struct new_call *call);
/* For a call that was refused or cancelled. `group` is what it began with. */
void recorder_uncount(const struct recorded_call *call, struct group *group);

/* These take NULL for a call, and are for one that still keeps its slot. */

void recorder_await(struct recorded_call *call, enum call_state state, uint64_t ticks);
/* For a change that is no progress, such as back to CALL_POSTED. `group` is for CALL_QUEUED. */
void recorder_leave(struct recorded_call *call, enum call_state state, struct group *group);
void recorder_finish(struct recorded_call *call, enum call_state state, uint64_t ticks);
