/* Records carry raw ticks. Two anchors turn them into wall time when they are read. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "shm/base/machine.h"

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

enum tick_source {
    TICKS_COUNTER = 1,
    TICKS_MONOTONIC,
};

struct clock_anchor {
    uint64_t ticks;
    int64_t monotonic_ns;
    int64_t realtime_ns;
};

struct clock_scale {
    struct clock_anchor origin;
    double ns_per_tick;
};

static inline int64_t timespec_ns(struct timespec time) {
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* All of these are async-signal-safe. */
int64_t clock_ns(clockid_t clock);

static inline uint64_t clock_ticks(enum tick_source source) {
    return source == TICKS_COUNTER ? machine_counter() : (uint64_t)clock_ns(CLOCK_MONOTONIC);
}

struct clock_anchor clock_anchor_now(enum tick_source source);

/* Exact at `later`, where the records that matter are. */
struct clock_scale clock_scale_between(struct clock_anchor earlier, struct clock_anchor later);
/* Of a duration. */
int64_t clock_scale_ns(const struct clock_scale *scale, uint64_t ticks);
int64_t clock_scale_realtime_ns(const struct clock_scale *scale, uint64_t ticks);
