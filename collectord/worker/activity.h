/* When a process last recorded anything. */
#pragma once

#include "shm/read/reader.h"

/* Of its newest record or of what a source records, else of its start. */
uint64_t activity_newest_ticks(const struct segment_reader *reader);
/* The same moment on CLOCK_MONOTONIC. */
int64_t activity_newest_ns(const struct segment_reader *reader);
