#include "shm/ring_reader.h"

#include <errno.h>
#include <stdlib.h>

#include "shm/record.h"
#include "shm/util.h"

/* In a copy, each record follows a word that holds its thread's id. */
#define TID_SIZE 8

struct walk {
    const struct ring *shared;
    const char *blocks;
    uint32_t block_count;
    struct ring_copy *copy;
    uint64_t records_seen;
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

static void copy_block(struct walk *walk, const uint64_t *words, size_t end, int32_t tid) {
    struct ring_copy *copy = walk->copy;
    for (size_t at = 0; (at = skip_gap(words, at, end)) < end;) {
        uint64_t head = load_relaxed(&words[at]);
        size_t size = record_size(head);
        if (size < RECORD_PREFIX_SIZE || size % 8 || size / 8 > end - at) {
            copy->losses.damaged++;
            return;
        }
        walk->records_seen++;
        /* Pairs with the release that commits a record, and covers its arguments. */
        uint64_t prefix[] = {(uint64_t)tid, head, load_acquire(&words[at + 1])};
        if (prefix[2] == 0) {
            copy->losses.incomplete++;
        } else {
            char *out = mempcpy(copy->data + copy->size, prefix, sizeof prefix);
            memcpy(out, &words[at + 2], size - RECORD_PREFIX_SIZE);
            copy->size += TID_SIZE + size;
        }
        at += size / 8;
    }
}

/* Returns the blocks to step over. */
static uint64_t read_block(struct walk *walk, uint64_t number, uint64_t end) {
    size_t index = number % walk->block_count;
    const struct ring_block *shared = &walk->shared->blocks[index];
    /* Pairs with the release in open_block(), and covers the entry and the zeroing. */
    if (load_acquire(&shared->ready) != number + 1)
        return 1;
    struct ring_block block;
    memcpy(&block, shared, sizeof block);
    bool fits = block.span > 0 && block.span <= min_size(walk->block_count - index, end - number);

    struct ring_copy *copy = walk->copy;
    uint64_t seen_before = walk->records_seen;
    if (fits)
        copy_block(walk, (const uint64_t *)(walk->blocks + index * RING_BLOCK_SIZE),
                   (size_t)block.span * RING_BLOCK_SIZE / 8, block.tid);

    /* Pairs with the fence in open_block(): if we saw any reuse, we see the claim. */
    fence_acquire();
    if (load_relaxed(&walk->shared->next_block) - number > walk->block_count) {
        /* Lapped. Older blocks go too, so that what is kept has no gap. */
        copy->size = walk->records_seen = 0;
        copy->losses = (struct losses){.overwritten = block.records_before};
        return 1;
    }
    if (seen_before == 0)
        copy->losses.overwritten = block.records_before;
    copy->losses.damaged += !fits;
    return fits ? block.span : 1;
}

int ring_copy_init(struct ring_copy *copy, const void *ring, size_t size) {
    *copy = (struct ring_copy){.losses.damaged = 1};
    struct ring header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, ring, sizeof header);
    if (header.block_count == 0 || header.data_offset % 8 || header.data_offset > size ||
        header.data_offset < sizeof header + header.block_count * sizeof(struct ring_block) ||
        header.block_count > (size - header.data_offset) / RING_BLOCK_SIZE)
        return 0;

    struct walk walk = {ring, (const char *)ring + header.data_offset, header.block_count, copy, 0};
    uint64_t end = load_relaxed(&walk.shared->next_block);
    size_t count = min_size(end, header.block_count);
    size_t most_records = count * RING_BLOCK_SIZE / RECORD_PREFIX_SIZE;
    copy->losses.damaged = 0;
    if (!(copy->data = malloc(most_records * (RECORD_PREFIX_SIZE + TID_SIZE) + 1)))
        return -ENOMEM;
    for (uint64_t number = end - count; number < end;)
        number += read_block(&walk, number, end);
    return 0;
}

void ring_copy_done(struct ring_copy *copy) {
    free(copy->data);
    *copy = (struct ring_copy){0};
}

bool ring_copy_next(const struct ring_copy *copy, size_t *position, struct raw_record *out) {
    if (*position >= copy->size)
        return false;
    uint64_t prefix[3];
    memcpy(prefix, copy->data + *position, sizeof prefix);
    *out = (struct raw_record){.tid = (int32_t)prefix[0],
                               .site_id = record_site_id(prefix[1]),
                               .ticks = prefix[2],
                               .payload = copy->data + *position + sizeof prefix,
                               .size = record_size(prefix[1]) - RECORD_PREFIX_SIZE};
    *position += sizeof prefix + out->size;
    return true;
}
