/* A checked copy of a chunk of collectives. */
#pragma once

#include "shm/format/collectives.h"
#include "shm/read/reader.h"

struct calls {
    struct collectives_chunk *chunk; /* NULL if there is none. It ends after its last group */
    size_t count;                    /* of the valid calls, which come first, the oldest first */
    uint64_t now_ticks;
    uint64_t poll_age_max_ticks;
    pid_t main_tid; /* 0 unless that thread has made calls */
};

/* Fills in one for each library. */
void calls_read(const struct segment_reader *reader, struct calls out[LIBRARY_COUNT]);
void calls_done(struct calls all[LIBRARY_COUNT]);

static inline const struct operation *calls_operation(const struct calls *calls, uint32_t index) {
    return &calls->chunk->operations[index % OPERATION_COUNT];
}

/* Whether the rank waits for that call, or gave up on it and has finished none since. */
bool calls_is_wait(const struct calls *calls, const struct recorded_call *call);
/* When the last call began or ended. Polls do not count. */
uint64_t calls_newest_ticks(const struct calls *calls);
