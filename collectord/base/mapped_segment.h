/* A client's segment, mapped into a worker or the command. The client may resize it at any time. */
#pragma once

#include "shm/read/reader.h"

struct mapped_segment {
    int fd;
    uint64_t id;
    size_t size_max;
    bool read_only; /* then it is only mapped and unmapped */
    char *base;
    struct segment_reader reader;
    bool header_damaged;
    bool over_limit;
};

/* One at a time. Pages that the client cuts off later read as zeros. */
int mapped_segment_map(struct mapped_segment *segment);
void mapped_segment_unmap(struct mapped_segment *segment);

/* Locks one byte against other workers, until it is unlocked or this process ends. */
bool mapped_segment_lock(const struct mapped_segment *segment, size_t offset, bool wait);
void mapped_segment_unlock(const struct mapped_segment *segment, size_t offset);

/* Changes the evidence's state if it is `from`, and wakes a thread that waits on it. */
void mapped_segment_move_evidence(const struct mapped_segment *segment, size_t offset,
                                  enum evidence_state from, enum evidence_state to);
void mapped_segment_count_dropped(const struct mapped_segment *segment);
