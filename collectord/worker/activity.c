#include "collectord/worker/activity.h"

#include "collectord/base/memory.h"
#include "collectord/worker/calls.h"
#include "collectord/worker/source.h"

static uint64_t later(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static uint64_t newest_in_ring(const struct chunk_view *chunk) {
    struct ring_copy copy = {0};
    uint64_t newest = 0;
    struct raw_record record;
    bool is_copied = ring_copy_init(&copy, chunk->data, chunk->size) == 0;
    for (size_t position = 0; ring_copy_next(&copy, &position, &record);)
        newest = later(newest, record.ticks);
    /* A writer that laps the reader may leave it no record, and that process is still active. */
    if (!is_copied || (!newest && copy.losses.overwritten))
        newest = UINT64_MAX;
    ring_copy_done(&copy);
    return newest;
}

uint64_t activity_newest_ticks(const struct segment_reader *reader) {
    uint64_t newest = reader->header.started.ticks;
    for (struct chunk_view chunk = {0}; segment_reader_next(reader, &chunk);)
        if (chunk.kind == CHUNK_RING)
            newest = later(newest, newest_in_ring(&chunk));
    return later(newest, sources_newest_ticks(reader));
}

static int64_t monotonic_ns(const struct clock_scale *scale, uint64_t ticks) {
    const struct clock_anchor *now = &scale->origin;
    return !ticks ? 0
                  : now->monotonic_ns - now->realtime_ns +
                        clock_scale_realtime_ns(scale, min_size(ticks, now->ticks));
}

static uint64_t earlier(uint64_t a, uint64_t b) {
    return a && (a < b || !b) ? a : b;
}

struct activity activity_read(const struct segment_reader *reader) {
    struct calls libraries[LIBRARY_COUNT];
    struct activity activity = {.may_rest =
                                    reader->header.flags & SEGMENT_FLAG_LEFT ? true : false};
    uint64_t newest = activity_newest_ticks(reader);
    uint64_t waiting = 0;
    uint64_t first = 0;
    uint64_t progress = 0;
    calls_read(reader, libraries);
    for (const struct calls *calls = libraries; calls < libraries + LIBRARY_COUNT; calls++) {
        const struct collectives_chunk *chunk = calls->chunk;
        if (!calls->count)
            continue;
        for (const struct recorded_call *call = chunk->calls; call < chunk->calls + calls->count;
             call++)
            if (call->state != CALL_FAILED && calls_is_wait(calls, call))
                waiting = earlier(waiting, call->started_ticks);
        for (size_t i = 0; i < chunk->group_count; i++)
            activity.has_queued_calls |= chunk->groups[i].queued_ticks != 0;
        activity.may_rest |= (chunk->flags & (COLLECTIVES_LEFT | COLLECTIVES_REPLAYED)) != 0;
        first = earlier(first, chunk->started_ticks);
        progress = later(progress, chunk->progress_ticks);
    }
    calls_done(libraries);
    struct clock_scale scale =
        clock_scale_between(reader->header.started, clock_anchor_now(reader->header.clock));
    activity.active_ns = monotonic_ns(&scale, newest);
    activity.waiting_ns = monotonic_ns(&scale, waiting);
    activity.first_call_ns = monotonic_ns(&scale, first);
    activity.progress_ns = monotonic_ns(&scale, progress);
    return activity;
}
