/* Copies the whole records out of one ring, while its writer may be running. */
#pragma once

#include <stdbool.h>

#include "shm/format/segment.h"

struct losses {
    uint64_t overwritten;
    uint64_t incomplete; /* the log call had not returned */
    uint64_t damaged;    /* places, each of which may have held many records */
};

struct ring_copy {
    char *data;
    size_t size;
    struct losses losses;
};

struct raw_record {
    int32_t tid;
    uint32_t site_id;
    uint64_t ticks;
    const char *payload;
    size_t size;
};

/* `ring` is aligned to 8 bytes. Returns 0 or -ENOMEM; damage is counted in copy->losses. */
int ring_copy_init(struct ring_copy *copy, const void *ring, size_t size);
void ring_copy_done(struct ring_copy *copy);

/* How far a ring has been read. Zeros are its start. */
struct ring_cursor {
    uint64_t block;
    size_t word;
    uint64_t records; /* that the writer had made up to here */
    unsigned waits;
};

struct ring_horizon {
    uint64_t ticks; /* later records are left for the next reading */
    bool is_last;   /* there is no next reading, so calls that have not returned are lost */
};

/* Copies only what follows the cursor, and moves it. The losses are those since the cursor. */
int ring_copy_init_since(struct ring_copy *copy, const void *ring, size_t size,
                         struct ring_cursor *cursor, struct ring_horizon horizon);

/* Oldest first. *position starts at 0. */
bool ring_copy_next(const struct ring_copy *copy, size_t *position, struct raw_record *out);
