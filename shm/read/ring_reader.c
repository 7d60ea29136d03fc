#include "shm/read/ring_reader.h"

#include <errno.h>
#include <stdlib.h>

#include "shm/base/util.h"
#include "shm/format/record.h"

/* Readings for which a follower waits for a call that a signal handler has logged past. */
#define WAITS_FOR_CALL 100
/* And for one that only the writer's count tells of, which a handler can also put out by one. */
#define WAITS_IN_DOUBT 5

/* In a copy, a record's arguments follow this. */
struct prefix {
    uint64_t tid;
    uint64_t head;
    uint64_t ticks;
};

struct walk {
    const struct ring *shared;
    const char *blocks;
    uint32_t block_count;
    uint64_t first; /* block numbers */
    uint64_t end;
    struct ring_copy *copy;
    uint64_t records_seen;
};

struct block {
    struct ring_block entry;
    uint64_t number;
    const uint64_t *words;
    size_t end;
};

/* Returns the next head in words[at..end), or `end`. */
static size_t skip_gap(const uint64_t *words, size_t at, size_t end) {
    size_t found = at;
    while (found < end && load_relaxed(&words[found]) == 0)
        found++;
    /* Pairs with the barrier after a writer stores a head. If what we found is the argument of a
     * record begun meanwhile, its head is now visible in the gap, and the block ends for us. */
    fence_acquire();
    for (; at < found && found < end; at++)
        if (load_relaxed(&words[at]) != 0)
            return end;
    return found;
}

/* Returns the words that the record at words[at] takes, or 0 if its head is damaged. */
static size_t read_prefix(struct walk *walk, const uint64_t *words, size_t at, size_t end,
                          struct prefix *prefix) {
    prefix->head = load_relaxed(&words[at]);
    size_t size = record_size(prefix->head);
    if (size < RECORD_PREFIX_SIZE || size % 8 || size / 8 > end - at) {
        walk->copy->losses.damaged++;
        return 0;
    }
    /* Pairs with the release that commits a record, and covers its arguments. */
    prefix->ticks = load_acquire(&words[at + 1]);
    return size / 8;
}

static void append_record(struct ring_copy *copy, const struct prefix *prefix,
                          const uint64_t *record) {
    size_t size = record_size(prefix->head) - RECORD_PREFIX_SIZE;
    memcpy(mempcpy(copy->data + copy->size, prefix, sizeof *prefix), &record[2], size);
    copy->size += sizeof *prefix + size;
}

static void copy_block(struct walk *walk, const struct block *block) {
    struct prefix prefix = {.tid = (uint64_t)block->entry.tid};
    for (size_t at = 0, step; (at = skip_gap(block->words, at, block->end)) < block->end;
         at += step) {
        if (!(step = read_prefix(walk, block->words, at, block->end, &prefix)))
            return;
        walk->records_seen++;
        if (prefix.ticks == 0)
            walk->copy->losses.incomplete++;
        else
            append_record(walk->copy, &prefix, &block->words[at]);
    }
}

/* False if it is not ready. One whose entry is damaged has no words. */
static bool find_block(const struct walk *walk, uint64_t number, struct block *block) {
    size_t index = number % walk->block_count;
    const struct ring_block *shared = &walk->shared->blocks[index];
    /* Pairs with the release in open_block(), and covers the entry and the zeroing. */
    if (load_acquire(&shared->ready) != number + 1)
        return false;
    memcpy(&block->entry, shared, sizeof block->entry);
    bool fits = block->entry.span <= min_size(walk->block_count - index, walk->end - number);
    block->number = number;
    block->words = (const uint64_t *)(walk->blocks + index * RING_BLOCK_SIZE);
    block->end = fits ? (size_t)block->entry.span * RING_BLOCK_SIZE / 8 : 0;
    return true;
}

static bool is_lapped(const struct walk *walk, uint64_t number) {
    /* Pairs with the fence in open_block(): if we saw any reuse, we see the claim. */
    fence_acquire();
    return load_relaxed(&walk->shared->next_block) - number >
           min_size(walk->block_count, load_relaxed(&walk->shared->block_count));
}

static uint64_t records_before_newest_block(const struct walk *walk) {
    uint64_t most = 0;
    for (size_t i = 0; i < walk->block_count; i++) {
        uint64_t records = load_relaxed(&walk->shared->blocks[i].records_before);
        most = records > most ? records : most;
    }
    return most;
}

/* Returns the blocks to step over. */
static uint64_t read_block(struct walk *walk, uint64_t number) {
    struct ring_copy *copy = walk->copy;
    uint64_t seen_before = walk->records_seen;
    struct block block;
    bool found = find_block(walk, number, &block);
    if (found)
        copy_block(walk, &block);
    if (is_lapped(walk, number)) {
        /* Older blocks go too, so that what is kept has no gap. */
        copy->size = walk->records_seen = 0;
        copy->losses = (struct losses){0};
        return 1;
    }
    if (!found)
        return 1;
    if (seen_before == 0)
        copy->losses.overwritten = block.entry.records_before;
    copy->losses.damaged += !block.end;
    return block.end ? block.entry.span : 1;
}

/* Over the blocks from `first` on. The walk over a damaged ring is empty. */
static void walk_init(struct walk *walk, struct ring_copy *copy, const void *ring, size_t size,
                      uint64_t first) {
    *walk = (struct walk){.shared = ring, .copy = copy};
    *copy = (struct ring_copy){.losses.damaged = 1};
    struct ring header;
    if (size < sizeof header)
        return;
    memcpy(&header, ring, sizeof header);
    if (header.block_count == 0 || header.data_offset % 8 || header.data_offset > size ||
        header.data_offset < sizeof header + header.block_count * sizeof(struct ring_block) ||
        header.block_count > (size - header.data_offset) / RING_BLOCK_SIZE)
        return;

    copy->losses.damaged = 0;
    walk->blocks = (const char *)ring + header.data_offset;
    walk->block_count = header.block_count;
    walk->end = load_relaxed(&walk->shared->next_block);
    walk->first = walk->end - min_size(walk->end - min_size(first, walk->end), header.block_count);
}

static bool make_room(const struct walk *walk) {
    size_t most_records = (walk->end - walk->first) * RING_BLOCK_SIZE / RECORD_PREFIX_SIZE;
    return (walk->copy->data = malloc(most_records * sizeof(struct prefix) + 1));
}

int ring_copy_init(struct ring_copy *copy, const void *ring, size_t size) {
    struct walk walk;
    walk_init(&walk, copy, ring, size, 0);
    if (!make_room(&walk))
        return -ENOMEM;
    for (uint64_t number = walk.first; number < walk.end;)
        number += read_block(&walk, number);
    if (!walk.records_seen && walk.first < walk.end && is_lapped(&walk, walk.first))
        copy->losses.overwritten = records_before_newest_block(&walk);
    return 0;
}

/*
 * The cursor moves only past a whole record: a block may stay empty while the writer goes on in the
 * one before it. What was missed is the difference between the cursor's count and the writer's.
 */
struct follower {
    struct ring_cursor cursor;
    struct ring_horizon horizon;
    uint64_t unfinished; /* calls seen since the cursor */
    bool overtaken;      /* blocks since the cursor are gone */
    bool waits;
};

static void follow_block(struct walk *walk, struct follower *follower, const struct block *block) {
    struct ring_cursor *cursor = &follower->cursor;
    struct prefix prefix = {.tid = (uint64_t)block->entry.tid};
    size_t from = block->number == cursor->block ? cursor->word : 0;
    uint64_t ordinal = from ? cursor->records : block->entry.records_before;
    for (size_t at, step; (at = skip_gap(block->words, from, block->end)) < block->end; ordinal++) {
        if (!(step = read_prefix(walk, block->words, at, block->end, &prefix)))
            return;
        ordinal += at > from;
        follower->unfinished += (at > from) + (prefix.ticks == 0);
        from = at + step;
        if (prefix.ticks == 0)
            continue;
        uint64_t missed = ordinal - min_size(ordinal, cursor->records);
        unsigned timeout = follower->unfinished             ? WAITS_FOR_CALL
                           : missed && !follower->overtaken ? WAITS_IN_DOUBT
                                                            : 0;
        follower->waits = prefix.ticks > follower->horizon.ticks ||
                          (!follower->horizon.is_last && cursor->waits < timeout);
        if (follower->waits)
            return;
        if (follower->overtaken)
            walk->copy->losses.overwritten += missed - min_size(missed, follower->unfinished);
        walk->copy->losses.incomplete += follower->unfinished;
        follower->unfinished = follower->overtaken = 0;
        append_record(walk->copy, &prefix, &block->words[at]);
        *cursor = (struct ring_cursor){block->number, from, ordinal + 1, 0};
    }
}

/* The cursor's block is still the newest, and no record is begun at the cursor. */
static bool is_unchanged(const struct walk *walk, const struct ring_cursor *cursor) {
    struct block block;
    return walk->first < walk->end && find_block(walk, cursor->block, &block) &&
           block.number + block.entry.span == walk->end &&
           (cursor->word >= block.end || load_relaxed(&block.words[cursor->word]) == 0);
}

int ring_copy_init_since(struct ring_copy *copy, const void *ring, size_t size,
                         struct ring_cursor *cursor, struct ring_horizon horizon) {
    struct walk walk;
    walk_init(&walk, copy, ring, size, cursor->block);
    if (!horizon.is_last && is_unchanged(&walk, cursor))
        return 0;
    if (!make_room(&walk))
        return -ENOMEM;
    struct follower follower = {*cursor, horizon, .overtaken = walk.first > cursor->block};
    /* Records that stay in the future are by a clock that is not ours. */
    if (cursor->waits >= WAITS_IN_DOUBT)
        follower.horizon.ticks = UINT64_MAX;
    for (uint64_t number = walk.first, step; number < walk.end && !follower.waits; number += step) {
        struct ring_copy copy_before = *copy;
        struct ring_cursor cursor_before = follower.cursor;
        struct block block;
        bool found = find_block(&walk, number, &block);
        if (found)
            follow_block(&walk, &follower, &block);
        step = 1;
        if (is_lapped(&walk, number)) {
            *copy = copy_before;
            follower = (struct follower){cursor_before, follower.horizon, .overtaken = true};
        } else if (found && block.end) {
            step = block.entry.span;
        } else {
            copy->losses.damaged += found;
        }
    }
    if (horizon.is_last)
        copy->losses.incomplete += follower.unfinished;
    *cursor = follower.cursor;
    cursor->waits += follower.waits;
    return 0;
}

void ring_copy_done(struct ring_copy *copy) {
    free(copy->data);
    *copy = (struct ring_copy){0};
}

bool ring_copy_next(const struct ring_copy *copy, size_t *position, struct raw_record *out) {
    if (*position >= copy->size)
        return false;
    struct prefix prefix;
    memcpy(&prefix, copy->data + *position, sizeof prefix);
    *out = (struct raw_record){.tid = (int32_t)prefix.tid,
                               .site_id = record_site_id(prefix.head),
                               .ticks = prefix.ticks,
                               .payload = copy->data + *position + sizeof prefix,
                               .size = record_size(prefix.head) - RECORD_PREFIX_SIZE};
    *position += sizeof prefix + out->size;
    return true;
}
