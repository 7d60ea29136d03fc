#include "collectord/retention/policy.h"

#include "collectord/base/memory.h"
#include "collectord/retention/eviction_order.h"

/* Where deleting cannot reach keep_free, each user may still store this much, above this floor. */
#define OVERDRAFT_MAX ((uint64_t)64 << 20)
#define OVERDRAFT_FLOOR ((uint64_t)1 << 20)

/* One user's incidents, while one limit is being met. */
struct queue {
    uint64_t held;
    struct candidate *order; /* NULL until it is needed */
    size_t count;
    size_t next;
    struct user_index *user;
};

static uint64_t less(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

static bool exceeds(uint64_t amount, uint64_t limit) {
    return limit && amount > limit;
}

static uint64_t weight(const struct incident_info *info, enum limit limit) {
    return limit == LIMIT_INCIDENTS ? 1 : info->size;
}

/* Once the entries that are marked for eviction are gone. */
static uint64_t held_by(const struct user_index *user, enum limit limit, bool with_promised) {
    uint64_t held = 0;
    for (size_t i = 0; i < user->count; i++)
        if (!user->entries[i].evicted_for && (with_promised || !user->entries[i].promised))
            held += weight(&user->entries[i].info, limit);
    return held;
}

static struct candidate *queue_peek(struct queue *queue) {
    if (!queue->order)
        queue->order = eviction_order(queue->user, &queue->count);
    return &queue->order[queue->next];
}

static bool loses_first(struct queue *a, struct queue *b) {
    if (a->held != b->held || !a->held)
        return a->held > b->held;
    return compare_candidates(queue_peek(a), queue_peek(b)) < 0;
}

static void sift_down(struct queue *heap, size_t count, size_t at) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && loses_first(&heap[child + 1], &heap[child]);
        if (!loses_first(&heap[child], &heap[at]))
            return;
        struct queue parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

/* A disk that something else has filled takes nobody's last incident. */
static bool may_go(const struct queue *queue, enum limit limit) {
    return queue->order[queue->next].class != CLASS_KEPT &&
           (limit != LIMIT_FREE || queue->next + 1 < queue->count ||
            queue->order[queue->next].class != CLASS_FAILURE);
}

/* Marks incidents for eviction until `excess` is gone, and returns what is left of it. */
static uint64_t evict(struct user_index **users, size_t count, enum limit limit, uint64_t excess) {
    if (!excess)
        return 0;
    auto_free struct queue *heap = xcalloc(count, sizeof *heap);
    for (size_t i = 0; i < count; i++)
        heap[i] = (struct queue){held_by(users[i], limit, false), .user = users[i]};
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    while (excess && count && heap->held) {
        struct entry *entry = queue_peek(heap)->entry;
        if (may_go(heap, limit))
            entry->evicted_for = limit;
        /* A kept incident counts as gone, so that it costs other users nothing, except on disk. */
        if (entry->evicted_for || limit != LIMIT_FREE)
            excess = less(excess, weight(&entry->info, limit));
        heap->held -= weight(&entry->info, limit);
        heap->next++;
        sift_down(heap, count, 0);
    }
    for (size_t i = 0; i < count; i++)
        free(heap[i].order);
    return excess;
}

static void evict_down_to(struct user_index **users, size_t count, enum limit limit,
                          uint64_t most) {
    uint64_t held = 0;
    for (size_t i = 0; most && i < count; i++)
        held += held_by(users[i], limit, false);
    evict(users, count, limit, less(held, most));
}

/* Once the entries that are marked for eviction are gone. */
static uint64_t free_bytes(const struct store_index *store) {
    uint64_t bytes = min_size(store->free_bytes, INT64_MAX);
    for (size_t i = 0; i < store->count; i++)
        bytes +=
            user_index_usage(store->users[i]).size - held_by(store->users[i], LIMIT_FREE, false);
    return bytes;
}

static void evict_for_free_space(struct store_index *store, uint64_t keep_free) {
    uint64_t lacking = less(keep_free, free_bytes(store) + store->unreleased_bytes);
    if (!evict(store->users, store->count, LIMIT_FREE, lacking)) {
        for (size_t i = 0; i < store->count; i++)
            store->users[i]->growth = 0;
        return;
    }
    /* Deleting every incident would not be enough, so none goes. */
    for (size_t i = 0; i < store->count; i++)
        for (size_t at = 0; at < store->users[i]->count; at++)
            if (store->users[i]->entries[at].evicted_for == LIMIT_FREE)
                store->users[i]->entries[at].evicted_for = LIMIT_NONE;
}

static int64_t expiry_ns(const struct entry *entry, const struct config *config) {
    int64_t age_ns;
    int64_t at_ns;
    return !config->max_age_ms || __builtin_mul_overflow(config->max_age_ms, NS_PER_MS, &age_ns) ||
                   __builtin_add_overflow(entry->info.time_ns, age_ns, &at_ns)
               ? INT64_MAX
               : at_ns;
}

/* An incident that is too large alone goes first, or all others would go before it in vain. */
static enum limit limit_broken_alone(const struct entry *entry, const struct config *config,
                                     int64_t now_ns) {
    return expiry_ns(entry, config) <= now_ns                     ? LIMIT_AGE
           : config->when_full != WHEN_FULL_DELETE_OLDEST         ? LIMIT_NONE
           : exceeds(entry->info.size, config->max_size_per_user) ? LIMIT_SIZE_PER_USER
           : exceeds(entry->info.size, config->max_size)          ? LIMIT_SIZE
                                                                  : LIMIT_NONE;
}

void retention_plan(struct store_index *store, const struct config *config, int64_t now_ns) {
    for (size_t i = 0; i < store->count; i++) {
        struct user_index *user = store->users[i];
        for (size_t at = 0; at < user->count; at++)
            if (entry_is_evictable(user, &user->entries[at]))
                user->entries[at].evicted_for =
                    limit_broken_alone(&user->entries[at], config, now_ns);
    }
    if (config->when_full != WHEN_FULL_DELETE_OLDEST)
        return;
    for (size_t i = 0; i < store->count; i++)
        evict_down_to(&store->users[i], 1, LIMIT_SIZE_PER_USER, config->max_size_per_user);
    evict_down_to(store->users, store->count, LIMIT_SIZE, config->max_size);
    evict_down_to(store->users, store->count, LIMIT_INCIDENTS, config->max_incidents);
    evict_for_free_space(store, config->keep_free);
}

/* A trial of the store stands for any incident. */
static bool is_harmless(const struct incident_info *incident) {
    return incident->size && incident->severity == SEVERITY_HARMLESS;
}

/* Whether a new incident cannot take this one's place. */
static bool outlasts(const struct entry *entry, const struct incident_info *incident,
                     const struct config *config) {
    return !entry->evicted_for &&
           (config->when_full != WHEN_FULL_DELETE_OLDEST || entry->info.kept ||
            (is_harmless(incident) && !is_harmless(&entry->info)));
}

/* What the store would hold, with a new incident, once all that goes before that one has gone. */
static uint64_t least_held(const struct store_index *store, const struct config *config,
                           const struct user_index *user, const struct incident_info *incident,
                           enum limit limit) {
    uint64_t own = weight(incident, limit);
    for (size_t i = 0; i < user->count; i++)
        if (outlasts(&user->entries[i], incident, config))
            own += weight(&user->entries[i].info, limit);
    /* Other users give way only until they hold less. */
    uint64_t other_max = config->when_full == WHEN_FULL_DELETE_OLDEST ? less(own, 1) : UINT64_MAX;
    uint64_t held = own;
    for (size_t i = 0; limit != LIMIT_SIZE_PER_USER && i < store->count; i++)
        if (store->users[i] != user)
            held += min_size(held_by(store->users[i], limit, true), other_max);
    return held;
}

static bool fits_on_disk(const struct store_index *store, const struct config *config,
                         const struct user_index *user, const struct incident_info *incident) {
    uint64_t needed = incident->size;
    uint64_t growth = user->growth + incident->size;
    uint64_t reclaimable = 0;
    for (size_t i = 0; i < store->count; i++) {
        const struct user_index *each = store->users[i];
        for (const struct entry *entry = each->entries; entry < each->entries + each->count;
             entry++) {
            needed += entry->promised ? entry->info.size : 0;
            growth += entry->promised && each == user ? entry->info.size : 0;
            if (entry_is_evictable(each, entry) && !outlasts(entry, incident, config))
                reclaimable += entry->info.size;
        }
    }
    uint64_t free_now = free_bytes(store);
    /* Growth shows that the last plan could not reach keep_free. */
    if (less(free_now + (user->growth ? 0 : reclaimable), needed) >= config->keep_free)
        return true;
    /* A full disk may be what the job died of. Harmless incidents leave half for such failures. */
    return config->when_full == WHEN_FULL_DELETE_OLDEST && free_now >= needed + OVERDRAFT_FLOOR &&
           growth <= OVERDRAFT_MAX / (is_harmless(incident) ? 2 : 1);
}

enum limit retention_obstacle(const struct store_index *store, const struct config *config,
                              const struct user_index *user, const struct incident_info *incident) {
    const uint64_t most[LIMIT_COUNT] = {[LIMIT_SIZE_PER_USER] = config->max_size_per_user,
                                        [LIMIT_INCIDENTS] = config->max_incidents,
                                        [LIMIT_SIZE] = config->max_size};
    for (enum limit limit = LIMIT_SIZE_PER_USER; limit <= LIMIT_SIZE; limit++)
        if (exceeds(least_held(store, config, user, incident, limit), most[limit]))
            return limit;
    return fits_on_disk(store, config, user, incident) ? LIMIT_NONE : LIMIT_FREE;
}

int64_t retention_next_expiry_ns(const struct store_index *store, const struct config *config) {
    int64_t next_ns = INT64_MAX;
    for (size_t i = 0; i < store->count; i++) {
        const struct user_index *user = store->users[i];
        size_t at = 0;
        while (at < user->count && !entry_is_evictable(user, &user->entries[at]))
            at++;
        if (at < user->count && expiry_ns(&user->entries[at], config) < next_ns)
            next_ns = expiry_ns(&user->entries[at], config);
    }
    return next_ns;
}
