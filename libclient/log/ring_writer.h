/* The out-of-line half of writing a ring. Async-signal-safe, also in the middle of a log call. */
#pragma once

#include <stdint.h>

#include "libclient/core/fork_mark.h"
#include "libclient/core/thread.h"
#include "libclient/include/afterlog.h"
#include "libclient/log/coarse_clock.h"
#include "libclient/log/cursor.h"
#include "shm/base/util.h"
#include "shm/format/record.h"

/* The size of a ring chunk, and the largest record that it takes. */
size_t ring_chunk_size(void);
size_t ring_record_size_max(void);

/* Returns zeroed room with the head stored, or NULL after counting the record as dropped. */
uint64_t *ring_reserve(enum ring_kind kind, uint32_t site_id, size_t size);
void ring_commit(uint64_t *record);

/* The bytes of a ring of this thread's that are in use. */
size_t ring_used_size(const struct ring_writer *ring);

/* Only this thread and its signal handlers write these words, so no bus lock is needed. */
static inline bool swap_locally(uint64_t *word, uint64_t from, uint64_t to) {
#if defined(__x86_64__)
    bool swapped;
    __asm__ volatile("cmpxchgq %3, %1"
                     : "=@ccz"(swapped), "+m"(*word), "+a"(from)
                     : "r"(to)
                     : "memory");
    return swapped;
#else
    return swap_if(word, from, to);
#endif
}

static inline uint64_t *ring_begin_record(const struct ring_writer *ring, uint64_t cursor,
                                          uint64_t head) {
    uint64_t *record = (uint64_t *)((char *)ring->shared + (uint32_t)cursor);
    store_relaxed(&record[0], head);
    /* Pairs with the fence in skip_gap(): whoever sees an argument sees the head. */
    fence_release();
    return record;
}

/*
 * ring_reserve() without a call, where the current block has room. `size` is of the arguments. Not
 * for a log call that has already tried the macros' path, which would count its record twice.
 */
static inline uint64_t *ring_reserve_for(enum ring_kind kind, const struct afterlog_site_v1 *site,
                                         size_t size) {
    struct ring_writer *ring = thread_peek() ? &thread_peek()->rings[kind] : NULL;
    size = round_up(RECORD_PREFIX_SIZE + size, 8);
    if (ring && !fork_mark_is_wiped()) {
        uint64_t *word = kind == RING_ORDINARY ? &afterlog_thread_v1.cursor : &ring->cursor;
        uint64_t cursor = load_relaxed(word);
        if (cursor_room(cursor) >= (int64_t)size &&
            swap_locally(word, cursor, cursor_after(cursor, size)))
            return ring_begin_record(ring, cursor, site->head | size);
    }
    return ring_reserve(kind, record_site_id(site->head), size);
}

static inline void ring_commit_at(uint64_t *record, uint64_t ticks) {
    /* Pairs with the acquire in read_prefix(), and covers the arguments. */
    store_release(&record[1], ticks);
    /* Rings are merged by time, so the thread's next coarse record must not seem older. */
    coarse_clock_renew();
}
