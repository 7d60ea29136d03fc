/* When a process last recorded anything, and since when it waits. */
#pragma once

#include "shm/read/reader.h"

/* Of its newest record or of what a source records, else of its start. */
uint64_t activity_newest_ticks(const struct segment_reader *reader);

/* Times are on CLOCK_MONOTONIC, and 0 means none. */
struct activity {
    int64_t active_ns;  /* activity_newest_ticks() */
    int64_t waiting_ns; /* the start of the oldest wait for a call */
    int64_t first_call_ns;
    int64_t progress_ns;
    uint8_t has_queued_calls; /* whose ends cannot be seen */
    uint8_t may_rest;         /* from calls: it has left its library, or they are replayed unseen */
};

struct activity activity_read(const struct segment_reader *reader);
