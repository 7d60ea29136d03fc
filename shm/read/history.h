/* A private copy of a segment's records, read back as text, with the threads merged by time. */
#pragma once

#include "shm/format/site.h"
#include "shm/read/reader.h"
#include "shm/read/ring_reader.h"

#define MESSAGE_SIZE_MAX ((size_t)256 * 1024)

struct history;

struct history_record {
    uint64_t ticks;
    int32_t tid;
    struct site site;
    const char *message; /* may hold any byte; valid until the next record */
    size_t length;
    const char *arguments; /* as they were recorded */
    size_t arguments_size;
};

/* A ring that was set aside, to be read in place of the live one with the same mark. */
struct ring_aside {
    const void *ring;
    size_t size;
    uint64_t mark;
};

/* Those that `evidence` has set aside in its `chunk`. Returns how many. */
size_t rings_aside_in(const struct chunk_view *chunk, const struct evidence *evidence,
                      struct ring_aside out[RING_KIND_COUNT]);

/* Only copies, so it is quick. Returns NULL if memory runs out. */
struct history *history_new(const struct segment_reader *reader, const struct ring_aside *asides,
                            size_t aside_count);
void history_free(struct history *history);

/* To follow a live segment: each renewal replaces the records, losses and limit with what has come
 * since the one before. They return NULL and false if memory runs out. */
struct history *history_new_empty(void);
bool history_renew(struct history *history, const struct segment_reader *reader,
                   struct ring_horizon horizon);

/* Leaves out records outside from..until. Call it before history_next(). */
void history_limit(struct history *history, uint64_t from_ticks, uint64_t until_ticks);
bool history_next(struct history *history, struct history_record *out);

/* Complete once history_next() has returned false. */
struct losses history_losses(const struct history *history);
