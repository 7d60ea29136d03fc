#include "libclient/adapters/recorder/recorder.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/adapters/lookup.h"

/* Calls that no thread is blocked in leave every such slot to those in which one is. */
#define BLOCKING_SLOT_INTERVAL 4
#define SLOT_TRIES 8
#define CHANNEL_TRIES 8
#define CHANNEL_BITS 7
#define RELEASED_GROUPS_KEPT 64

_Static_assert(CHANNEL_COUNT == 1 << CHANNEL_BITS, "a channel's hash");

struct collectives_grant recorder;
uint64_t recorder_millisecond;

static uint64_t last_wait_ended_ticks;
static unsigned thread_count; /* that have made a call */
static __thread pid_t own_tid __attribute__((tls_model("initial-exec")));

/* Oldest first, by the two counts. */
static struct {
    uint16_t indices[GROUP_COUNT_MAX];
    size_t added, taken;
} released;

static void forget_parent(void) {
    recorder.chunk = NULL;
    own_tid = 0;
    released.added = released.taken = 0;
}

static uint64_t ticks_per_millisecond(void) {
#if defined(__aarch64__)
    uint64_t frequency;
    __asm__("mrs %0, cntfrq_el0" : "=r"(frequency));
    return frequency / 1000;
#else
    return recorder.clock == TICKS_COUNTER ? 3000000 : NS_PER_MS;
#endif
}

bool recorder_start(enum job_library library) {
    __typeof__(afterlog_collectives_v1) *grant = lookup_first("afterlog_collectives_v1");
    if (recorder.chunk || !grant || !grant(library, &recorder))
        return recorder.chunk;
    if (!recorder_millisecond)
        pthread_atfork(NULL, NULL, forget_parent);
    recorder_millisecond = ticks_per_millisecond();
    return true;
}

void recorder_set_flags(uint32_t flags, bool is_set) {
    if (is_set)
        __atomic_fetch_or(&recorder.chunk->flags, flags, __ATOMIC_RELAXED);
    else
        __atomic_fetch_and(&recorder.chunk->flags, ~flags, __ATOMIC_RELAXED);
}

uint16_t recorder_add_operation(const char *name, enum call_kind kind, bool has_equal_sizes) {
    struct collectives_chunk *chunk = recorder.chunk;
    struct operation added = {.kind = kind, .has_equal_sizes = has_equal_sizes};
    copy_string(added.name, sizeof added.name, name);
    size_t count = min_size(chunk->operation_count, OPERATION_COUNT - 1);
    for (size_t i = 0; i < count; i++)
        if (memcmp(&chunk->operations[i], &added, sizeof added) == 0)
            return (uint16_t)i;
    chunk->operations[count] = added;
    store_relaxed(&chunk->operation_count, (uint32_t)count + 1);
    return (uint16_t)count;
}

static struct group *take_group(void) {
    struct collectives_chunk *chunk = recorder.chunk;
    size_t count = chunk->group_count;
    size_t free_count = load_acquire(&released.added) - released.taken;
    if (free_count <= RELEASED_GROUPS_KEPT && count < GROUP_COUNT_MAX &&
        recorder.reserve(&chunk->groups[count], sizeof *chunk->groups)) {
        /* Pairs with the acquire in the reader, which must not touch memory that is not there. */
        store_release(&chunk->group_count, (uint32_t)count + 1);
        return &chunk->groups[count];
    }
    return free_count ? &chunk->groups[released.indices[released.taken++ % GROUP_COUNT_MAX]] : NULL;
}

struct group *recorder_add_group(uint64_t id, int size, int rank, const char *name) {
    struct group *group = take_group();
    if (!group) {
        recorder_set_flags(COLLECTIVES_LOST_GROUPS, true);
        return NULL;
    }
    *group = (struct group){.size = size, .rank = rank};
    copy_string(group->name, sizeof group->name, name);
    store_release(&group->id, id);
    return group;
}

void recorder_release_group(struct group *group) {
    if (!group || !recorder.chunk)
        return;
    released.indices[released.added % GROUP_COUNT_MAX] = (uint16_t)(group - recorder.chunk->groups);
    store_release(&released.added, released.added + 1);
}

bool recorder_has_threads(void) {
    if (!own_tid && add_relaxed(&thread_count, 1))
        own_tid = (pid_t)syscall(SYS_gettid);
    return load_relaxed(&thread_count) > 1;
}

#define INCREMENT(counter)                                                       \
    (load_relaxed(&thread_count) > 1 ? add_relaxed(counter, 1) : __extension__({ \
        __typeof__(*(counter)) next_ = load_relaxed(counter) + 1;                \
        store_relaxed(counter, next_);                                           \
        next_;                                                                   \
    }))

static inline struct recorded_call *take_slot(enum call_state state) {
    struct collectives_chunk *chunk = recorder.chunk;
    bool may_stay = state >= CALL_POSTED && state != CALL_AWAITED;
    for (size_t tries = may_stay ? SLOT_TRIES : RECORDED_CALL_COUNT; tries > 0; tries--) {
        size_t index = INCREMENT(&chunk->call_count) % RECORDED_CALL_COUNT;
        if (load_relaxed(&chunk->calls[index].state) < CALL_POSTED &&
            !(may_stay && index % BLOCKING_SLOT_INTERVAL == 0))
            return &chunk->calls[index];
    }
    return NULL;
}

static inline uint32_t *channel_counter(const struct group *group, enum call_kind kind,
                                        int32_t peer, int32_t tag) {
    uint64_t scope = group && group->rank >= 0 ? group->id : 0;
    uint64_t key = (scope << 24 ^ scope ^ (uint64_t)peer) << 1 | 1;
    for (size_t i = 0; i < CHANNEL_TRIES; i++) {
        struct channel *channel =
            &recorder.chunk->channels[(hash_word(key, CHANNEL_BITS) + i) % CHANNEL_COUNT];
        if (!load_relaxed(&channel->key) && swap_if(&channel->key, 0, key)) {
            channel->group = scope;
            channel->peer = peer;
        }
        if (load_relaxed(&channel->key) == key)
            return &(kind == CALL_SENDS ? channel->sent
                                        : channel->received)[(tag < 0 ? 0 : tag) % TAG_CLASS_COUNT];
    }
    if (!(load_relaxed(&recorder.chunk->flags) & COLLECTIVES_LOST_CHANNELS))
        recorder_set_flags(COLLECTIVES_LOST_CHANNELS, true);
    return NULL;
}

/* Every library lets only one thread at a time call a group's collectives. */
static inline uint64_t count(const struct new_call *call) {
    enum call_kind kind = recorder.chunk->operations[call->operation].kind;
    struct group *group = call->group;
    if (!group || kind == CALL_WAITS)
        return 0;
    if (kind == CALL_COLLECTIVE) {
        uint64_t sequence = group->sequence + 1;
        group->recent[sequence % RECENT_COLLECTIVE_COUNT] =
            (struct collective){call->operation, call->peer, call->bytes};
        store_release(&group->sequence, sequence);
        return sequence;
    }
    /* MPI's wildcards match a message that cannot be told beforehand. */
    bool is_wildcard = call->peer < 0 || (call->tag < 0 && group->rank < 0);
    uint32_t *counter = is_wildcard ? NULL : channel_counter(group, kind, call->peer, call->tag);
    return !counter ? 0 : call->only_peeks ? load_relaxed(counter) + 1 : INCREMENT(counter);
}

void recorder_uncount(const struct recorded_call *call, struct group *group) {
    if (!call || !call->sequence)
        return;
    enum call_kind kind = recorder.chunk->operations[call->operation].kind;
    uint32_t *counter =
        kind == CALL_COLLECTIVE ? NULL : channel_counter(group, kind, call->peer, call->tag);
    if (counter)
        add_relaxed(counter, -1);
    else if (kind == CALL_COLLECTIVE)
        swap_if(&group->sequence, call->sequence, call->sequence - 1);
}

static void note_longest(uint64_t ticks) {
    uint64_t *longest = recorder.chunk->longest_ticks;
    if (ticks > longest[1])
        longest[1] = min_size(ticks, longest[0]);
    if (ticks > longest[0])
        longest[0] = ticks;
}

static void note_queued(struct group *group, uint64_t ticks) {
    int64_t pause = (int64_t)(ticks - load_relaxed(&recorder.chunk->progress_ticks));
    if (pause > (int64_t)recorder_millisecond)
        note_longest((uint64_t)pause);
    store_relaxed(&recorder.chunk->progress_ticks, ticks);
    if (group)
        store_relaxed(&group->queued_ticks, ticks);
}

struct recorded_call *recorder_begin(const struct new_call *call) {
    recorder_has_threads();
    uint64_t sequence = count(call);
    if (call->state == CALL_QUEUED)
        note_queued(call->group, call->ticks);
    struct recorded_call *slot = take_slot(call->state);
    if (!slot)
        return NULL;
    store_relaxed(&slot->ticks, 0);
    /* Pairs with the fence in the reader: a copy that saw a new field sees other ticks. */
    fence_release();
    store_relaxed(&slot->started_ticks, call->state > CALL_POSTED ? call->ticks : 0);
    store_relaxed(&slot->finished_ticks, call->state == CALL_POLLED ? call->ticks : 0);
    store_relaxed(&slot->group, call->group ? call->group->id : 0);
    store_relaxed(&slot->sequence, sequence);
    store_relaxed(&slot->bytes, call->bytes);
    store_relaxed(&slot->peer, call->peer);
    store_relaxed(&slot->tag, call->tag);
    store_relaxed(&slot->tid, own_tid);
    store_relaxed(&slot->operation, call->operation);
    store_relaxed(&slot->state, call->state);
    /* Pairs with the acquire in the reader, and covers the fields. */
    store_release(&slot->ticks, call->ticks);
    return slot;
}

void recorder_await(struct recorded_call *call, enum call_state state, uint64_t ticks) {
    if (!call)
        return;
    /* Polling is a wait only while nothing else gets done. */
    if (call->state != CALL_POLLED || state != CALL_POLLED ||
        call->started_ticks < load_relaxed(&recorder.chunk->progress_ticks))
        store_relaxed(&call->started_ticks, ticks);
    store_relaxed(&call->finished_ticks, state == CALL_POLLED ? ticks : 0);
    if (own_tid && state != CALL_RUNNING)
        store_relaxed(&call->tid, own_tid);
    store_relaxed(&call->state, state);
}

void recorder_leave(struct recorded_call *call, enum call_state state, struct group *group) {
    if (!call)
        return;
    if (state == CALL_QUEUED)
        note_queued(group, call->ticks);
    store_relaxed(&call->started_ticks, 0);
    store_relaxed(&call->state, state);
}

__attribute__((noinline)) static void note_long_wait(const struct recorded_call *call,
                                                     uint64_t ended_ticks) {
    struct collectives_chunk *chunk = recorder.chunk;
    uint64_t earlier = __atomic_exchange_n(&last_wait_ended_ticks, ended_ticks, __ATOMIC_RELAXED);
    int64_t ticks =
        (int64_t)(ended_ticks - (earlier > call->started_ticks ? earlier : call->started_ticks));
    if (ticks <= (int64_t)recorder_millisecond)
        return;
    bool is_collective = chunk->operations[call->operation].kind == CALL_COLLECTIVE;
    note_longest((uint64_t)ticks);
    chunk->long_waits[add_relaxed(&chunk->long_wait_count, 1) % LONG_WAIT_COUNT] =
        (struct long_wait){ended_ticks, (uint64_t)ticks, call->group,
                           is_collective ? call->sequence : 0};
}

void recorder_finish(struct recorded_call *call, enum call_state state, uint64_t ticks) {
    if (state == CALL_FINISHED)
        store_relaxed(&recorder.chunk->progress_ticks, ticks);
    if (!call)
        return;
    if (state == CALL_FINISHED && call->started_ticks &&
        (int64_t)(ticks - call->started_ticks) > (int64_t)recorder_millisecond)
        note_long_wait(call, ticks);
    store_relaxed(&call->finished_ticks, ticks);
    /* The slot may be taken from here on. */
    store_release(&call->state, state);
}
