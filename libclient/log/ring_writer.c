#include "libclient/log/ring_writer.h"

#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/log/cursor.h"
#include "shm/base/util.h"
#include "shm/format/record.h"

/* A thread that found no room for a ring tries again once in this many records. */
#define RETRY_INTERVAL 4096
#define SPAN_MAX 4
/* Most threads log little, so a ring gets its memory as it fills, doubling from this. */
#define FIRST_BLOCK_COUNT 4
#define BUSY_BLOCK_NS 8000
/* Opening a span discards the oldest records, and must not take much of the history. */
#define RING_SHARE_OF_SPAN 16

static size_t block_count(void) {
    return settings.ring_size / RING_BLOCK_SIZE;
}

static size_t data_offset(void) {
    return round_up(sizeof(struct ring) + block_count() * sizeof(struct ring_block),
                    RING_BLOCK_SIZE);
}

size_t ring_chunk_size(void) {
    return data_offset() + settings.ring_size;
}

size_t ring_record_size_max(void) {
    return block_count() / 2 * RING_BLOCK_SIZE;
}

static void prepare_ring(void *chunk) {
    struct ring *ring = chunk;
    ring->block_count = (uint32_t)block_count();
    ring->data_offset = (uint32_t)data_offset();
}

static bool ensure_ring(struct ring_writer *ring) {
    struct guard guard;
    /* A child of vfork may use its parent's rings, but its descriptors are its own. */
    if (ring->shared || !process_is_known() || ring->failures++ % RETRY_INTERVAL ||
        !guard_lock(&guard))
        return ring->shared;
    if (!ring->shared) {
        ring->block_count = (uint32_t)block_count();
        ring->data_offset = (uint32_t)data_offset();
        ring->reserved_count = FIRST_BLOCK_COUNT;
        ring->shared = segment_add_sparse_chunk(
            CHUNK_RING, ring_chunk_size(),
            data_offset() + (size_t)FIRST_BLOCK_COUNT * RING_BLOCK_SIZE, prepare_ring);
        __atomic_or_fetch(&segment_header()->flags, SEGMENT_FLAG_HAS_RECORDS, __ATOMIC_RELAXED);
    }
    guard_unlock(&guard);
    return ring->shared;
}

/* Gives memory to the blocks before number `end`. Where there is none, the ring stays smaller. */
static void grow(struct ring_writer *ring, uint64_t end) {
    struct guard guard;
    if (!process_is_known() || !guard_lock(&guard))
        return;
    size_t had = ring->reserved_count;
    size_t count = min_size(end > 2 * had ? end : 2 * had, ring->block_count);
    if (count > had &&
        segment_reserve((char *)ring->shared + ring->data_offset + had * RING_BLOCK_SIZE,
                        (count - had) * RING_BLOCK_SIZE)) {
        ring->reserved_count = (uint32_t)count;
    } else {
        ring->block_count = ring->reserved_count;
        store_relaxed(&ring->shared->block_count, ring->block_count);
    }
    guard_unlock(&guard);
}

static bool has_memory_until(const struct ring_writer *ring, uint64_t end) {
    return min_size(end, ring->block_count) <= ring->reserved_count;
}

/*
 * So that a thread that logs now and then does not wait for memory when it clears the next one.
 * Inline, since gcc drops the call of a function that only prefetches.
 */
static inline __attribute__((always_inline)) void prefetch_block(const struct ring_writer *ring,
                                                                 uint32_t index) {
    const char *block = (const char *)ring->shared + ring->data_offset +
                        (size_t)(index % ring->block_count) * RING_BLOCK_SIZE;
    for (size_t at = 0; at < RING_BLOCK_SIZE; at += CACHE_LINE_SIZE)
        __builtin_prefetch(block + at, 1, 2);
}

/* Claims the next `span` blocks that lie side by side, and returns their offset, or else 0. */
static size_t open_block(struct ring_writer *ring, uint32_t span, uint64_t records_before) {
    uint64_t next;
    uint64_t number;
    uint32_t index;
    do {
        number = next = load_relaxed(&ring->shared->next_block);
        if (!has_memory_until(ring, next + span))
            grow(ring, next + span);
        if (!has_memory_until(ring, next + span) || span > ring->block_count)
            return 0;
        index = (uint32_t)(number % ring->block_count);
        if (index + span > ring->block_count) {
            number += ring->block_count - index;
            index = 0;
        }
    } while (!swap_locally(&ring->shared->next_block, next, number + span));
    /* Pairs with the fence in is_lapped(): the claim is visible before anything is overwritten. */
    fence_release();

    size_t offset = ring->data_offset + (size_t)index * RING_BLOCK_SIZE;
    memset((char *)ring->shared + offset, 0, (size_t)span * RING_BLOCK_SIZE);
    if (span == 1)
        prefetch_block(ring, index + 1);
    struct ring_block *block = &ring->shared->blocks[index];
    block->records_before = records_before;
    block->tid = thread_peek()->tid;
    block->span = span;
    /* Pairs with the acquire in find_block(). */
    store_release(&block->ready, number + 1);
    return offset;
}

/*
 * A thread that logs without a pause takes several blocks at a time, and so comes here less often.
 * Any other takes one, since its blocks have left the cache, and clearing them is what it waits
 * for.
 */
static size_t room_to_open(struct ring_writer *ring, size_t size) {
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    bool is_busy = now_ns - ring->opened_ns < (int64_t)ring->span * BUSY_BLOCK_NS;
    ring->opened_ns = now_ns;
    ring->span = is_busy ? (uint32_t)min_size(ring->span + 1, SPAN_MAX) : 1;
    size_t needed = round_up(size, RING_BLOCK_SIZE);
    size_t left = ring->block_count - load_relaxed(&ring->shared->next_block) % ring->block_count;
    size_t blocks = min_size(ring->span, min_size(left, ring->block_count / RING_SHARE_OF_SPAN));
    return blocks * RING_BLOCK_SIZE > needed ? blocks * RING_BLOCK_SIZE : needed;
}

/* A signal handler may do all this at any point. Then our swap fails, and we start again. */
static size_t reserve_offset(struct ring_writer *ring, uint64_t *shared_cursor, size_t size) {
    for (;;) {
        uint64_t cursor = load_relaxed(shared_cursor);
        if (cursor_room(cursor) >= (int64_t)size) {
            if (swap_locally(shared_cursor, cursor, cursor_after(cursor, size)))
                return (uint32_t)cursor;
            continue;
        }
        size_t room = room_to_open(ring, size);
        uint64_t closed = load_relaxed(&ring->records_closed) + cursor_records(cursor);
        size_t offset = open_block(ring, (uint32_t)(room / RING_BLOCK_SIZE), closed);
        if (!offset)
            return 0;
        if (swap_locally(shared_cursor, cursor, cursor_after(cursor_new(offset, room), size))) {
            store_relaxed(&ring->records_closed, closed);
            return offset;
        }
    }
}

uint64_t *ring_reserve(enum ring_kind kind, uint32_t site_id, size_t size) {
    struct segment_header *header = segment_header();
    struct thread *thread = header ? thread_get() : NULL;
    struct ring_writer *ring = thread ? &thread->rings[kind] : NULL;
    if (ring && ensure_ring(ring)) {
        if (kind == RING_ORDINARY)
            afterlog_thread_v1.base = (char *)ring->shared;
        size_t offset =
            reserve_offset(ring, kind == RING_ORDINARY ? thread_cursor() : &ring->cursor, size);
        if (offset)
            return ring_begin_record(ring, offset, record_head(site_id, (uint32_t)size));
    } else if (kind == RING_ORDINARY) {
        /* Inline calls that did not fit must not add up until the room wraps around. */
        store_relaxed(&afterlog_thread_v1.cursor, 0);
    }
    if (header)
        add_relaxed(&header->records_dropped, 1);
    return NULL;
}

void ring_commit(uint64_t *record) {
    ring_commit_at(record, clock_ticks(settings.clock));
}

size_t ring_used_size(const struct ring_writer *ring) {
    size_t blocks = min_size(load_relaxed(&ring->shared->next_block), ring->reserved_count);
    return ring->data_offset + blocks * RING_BLOCK_SIZE;
}
