/* Counts the dead segments that were removed unsaved, in one small file for each user. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In SEGMENT_DIRECTORY, followed by the uid. */
#define LOST_SEGMENTS_PREFIX "afterlog-lost-"

struct lost_segments {
    uint64_t failed; /* with a failure or an error */
    uint64_t other;
};

/* `directory` is SEGMENT_DIRECTORY. Async-signal-safe, and it never waits. */
void lost_segments_add(int directory, bool has_failure);
