#include "shm/base/clock.h"

int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_ns(now);
}

struct clock_anchor clock_anchor_now(enum tick_source source) {
    /* The tightest of three readings, since any one may be preempted or fault a page in. */
    struct clock_anchor best = {0};
    uint64_t best_spread = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t before = clock_ticks(source);
        int64_t monotonic_ns = clock_ns(CLOCK_MONOTONIC);
        int64_t realtime_ns = clock_ns(CLOCK_REALTIME);
        uint64_t after = clock_ticks(source);
        if (after - before <= best_spread) {
            best_spread = after - before;
            best = (struct clock_anchor){after, monotonic_ns, realtime_ns};
        }
    }
    return best;
}

struct clock_scale clock_scale_between(struct clock_anchor earlier, struct clock_anchor later) {
    struct clock_scale scale = {.origin = later, .ns_per_tick = 1};
    if (later.ticks > earlier.ticks && later.monotonic_ns > earlier.monotonic_ns)
        scale.ns_per_tick =
            (double)((uint64_t)later.monotonic_ns - (uint64_t)earlier.monotonic_ns) /
            (double)(later.ticks - earlier.ticks);
    return scale;
}

int64_t clock_scale_ns(const struct clock_scale *scale, uint64_t ticks) {
    double ns = (double)ticks * scale->ns_per_tick;
    return ns < 9e18 ? (int64_t)ns : INT64_MAX;
}

int64_t clock_scale_realtime_ns(const struct clock_scale *scale, uint64_t ticks) {
    double offset = (double)(int64_t)(ticks - scale->origin.ticks) * scale->ns_per_tick;
    int64_t realtime_ns;
    /* Anchors come from the segment, so any value may turn up. */
    if (offset < -9e18 || offset > 9e18 ||
        __builtin_add_overflow(scale->origin.realtime_ns, (int64_t)offset, &realtime_ns))
        return 0;
    return realtime_ns < 0 ? 0 : realtime_ns;
}
