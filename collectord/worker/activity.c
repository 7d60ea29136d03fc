#include "collectord/worker/activity.h"

#include "collectord/base/memory.h"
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

int64_t activity_newest_ns(const struct segment_reader *reader) {
    uint64_t newest = activity_newest_ticks(reader);
    struct clock_anchor now = clock_anchor_now(reader->header.clock);
    struct clock_scale scale = clock_scale_between(reader->header.started, now);
    return now.monotonic_ns -
           (now.realtime_ns - clock_scale_realtime_ns(&scale, min_size(newest, now.ticks)));
}
