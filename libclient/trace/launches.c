/* No lock: threads meet in a slot only if one is overtaken by a whole table of launches. */
#include "libclient/trace/launches.h"

#include "libclient/include/afterlog.h"
#include "libclient/trace/chunk.h"
#include "shm/base/util.h"

static uint64_t last_number;
static bool has_stragglers;
static uint64_t settled_until; /* no launch up to this one is still to be synchronized */

uint64_t launches_take_number(void) {
    return add_relaxed(&last_number, 1);
}

uint64_t afterlog_trace_last_launch(void) {
    return load_relaxed(&last_number);
}

static void count_unlisted(struct trace_chunk *chunk, const struct trace_launch *launch) {
    bool is_first = add_relaxed(&chunk->unlisted, 1) == 1;
    chunk->unlisted_device =
        is_first || chunk->unlisted_device == launch->device ? launch->device : EVERY_DEVICE;
    chunk->unlisted_stream =
        is_first || chunk->unlisted_stream == launch->stream ? launch->stream : EVERY_STREAM;
}

static void fill(struct trace_launch *slot, const struct trace_launch *launch) {
    store_relaxed(&slot->number, 0);
    fence_release();
    slot->stream = launch->stream;
    slot->launched_ticks = launch->launched_ticks;
    slot->completed_ticks = slot->synced_ticks = 0;
    slot->name = launch->name;
    slot->device = launch->device;
    slot->tid = launch->tid;
    slot->result = 0;
    /* Pairs with the acquires in find() and read_launch(), and covers the slot. */
    store_release(&slot->number, launch->number);
}

static bool is_open(const struct trace_launch *slot) {
    return load_relaxed(&slot->number) && !load_relaxed(&slot->synced_ticks);
}

/* The oldest unfinished launch of a stream is the one that is stuck, so that one stays. */
static void evict(struct trace_chunk *chunk, const struct trace_launch *launch) {
    size_t hash = hash_word(launch->stream * 31 + (uint64_t)launch->device, 32);
    struct trace_launch *straggler = &chunk->launches[LAUNCH_COUNT + hash % STRAGGLER_COUNT];
    if (launch->completed_ticks || (is_open(straggler) && !straggler->completed_ticks)) {
        count_unlisted(chunk, launch);
        return;
    }
    if (is_open(straggler))
        count_unlisted(chunk, straggler);
    fill(straggler, launch);
    store_relaxed(&has_stragglers, true);
}

void launches_add(const struct trace_launch *launch) {
    struct trace_chunk *chunk = trace_chunk();
    if (!chunk)
        return;
    struct trace_launch *slot = &chunk->launches[launch->number % LAUNCH_COUNT];
    if (is_open(slot)) {
        /* A program that ignores a fatal error must not push out what led to it. */
        if (slot->launched_ticks < load_relaxed(&chunk->fatal_failure.ticks))
            return;
        evict(chunk, slot);
    }
    fill(slot, launch);
    store_relaxed(&chunk->last_launch, launch->number);
}

static struct trace_launch *find(struct trace_chunk *chunk, uint64_t number) {
    struct trace_launch *slot = chunk ? &chunk->launches[number % LAUNCH_COUNT] : NULL;
    return slot && number && load_acquire(&slot->number) == number ? slot : NULL;
}

#define EACH_STRAGGLER(each, chunk)                                           \
    struct trace_launch *each = (chunk)->launches + LAUNCH_COUNT;             \
    load_relaxed(&has_stragglers) && (each) < (chunk)->launches + SLOT_COUNT; \
    (each)++

static struct trace_launch *find_anywhere(uint64_t number) {
    struct trace_chunk *chunk = trace_chunk();
    struct trace_launch *slot = find(chunk, number);
    if (slot || !chunk || !number)
        return slot;
    for (EACH_STRAGGLER(each, chunk))
        if (load_acquire(&each->number) == number)
            return each;
    return NULL;
}

void launches_withdraw(uint64_t number) {
    struct trace_launch *slot = find_anywhere(number);
    if (slot)
        store_relaxed(&slot->number, 0);
}

void launches_complete(uint64_t number, int result, uint64_t ticks) {
    struct trace_launch *slot = find_anywhere(number);
    if (!slot)
        return;
    slot->result = result;
    store_relaxed(&slot->completed_ticks, ticks);
}

static bool covers(int device, uint64_t stream, int its_device, uint64_t its_stream) {
    return (device == EVERY_DEVICE || device == its_device) &&
           (stream == EVERY_STREAM || stream == its_stream);
}

void launches_sync(int device, uint64_t stream, uint64_t last_launch, uint64_t ticks) {
    struct trace_chunk *chunk = trace_chunk();
    if (!chunk)
        return;
    uint64_t newest = load_relaxed(&last_number);
    uint64_t before_table = newest - min_size(newest, LAUNCH_COUNT);
    uint64_t settled = load_relaxed(&settled_until);
    /* An empty slot may be one that another thread is about to fill, so it settles nothing. */
    bool is_settled = true;
    settled = settled > before_table ? settled : before_table;
    for (uint64_t number = settled + 1; number <= min_size(last_launch, newest); number++) {
        struct trace_launch *slot = find(chunk, number);
        if (slot && !slot->synced_ticks && covers(device, stream, slot->device, slot->stream))
            store_relaxed(&slot->synced_ticks, ticks);
        is_settled &= slot && slot->synced_ticks;
        settled += is_settled;
    }
    store_relaxed(&settled_until, settled);
    for (EACH_STRAGGLER(each, chunk))
        if (is_open(each) && each->number <= last_launch &&
            covers(device, stream, each->device, each->stream))
            store_relaxed(&each->synced_ticks, ticks);
    if (last_launch >= before_table &&
        covers(device, stream, chunk->unlisted_device, chunk->unlisted_stream))
        store_relaxed(&chunk->unlisted, 0);
    store_relaxed(&chunk->last_sync_ticks, ticks);
}
