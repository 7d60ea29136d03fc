#include "libclient/adapters/mpi/communicators.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)
#define HINT_BITS 13
#define MEMBERSHIP_COUNT 256

static struct communicator known[GROUP_COUNT_MAX];
static size_t known_count;
static uint16_t hints[1 << HINT_BITS]; /* indices into that, by a hash of the handle */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t mixed = (a ^ a >> 29) * GOLDEN + b;
    return (mixed ^ mixed >> 32) * GOLDEN;
}

/* MPI calls this under its own lock, so it must not wait for ours, whose holder may call MPI. */
static void on_freed(void *communicator) {
    store_release(&((struct communicator *)communicator)->handle, 0);
}

static struct communicator *take_free_slot(void) {
    struct communicator *slot = known;
    while (slot < known + known_count && load_acquire(&slot->handle))
        slot++;
    if (slot == known + GROUP_COUNT_MAX) {
        recorder_set_flags(COLLECTIVES_LOST_GROUPS, true);
        return NULL;
    }
    known_count += slot == known + known_count;
    recorder_release_group(slot->group);
    free(slot->world_ranks);
    slot->group = NULL;
    slot->world_ranks = NULL;
    return slot;
}

static bool publish(struct communicator *slot, word handle, uint64_t id, struct members members) {
    if (!(slot->group = recorder_add_group(id, members.size, -1, NULL)))
        return false;
    slot->is_inter = members.is_inter;
    slot->addressable = members.addressable;
    /* Pairs with the acquire in communicator_find(), and covers the slot. */
    store_release(&slot->handle, handle);
    return true;
}

/* Without a parent, the order among those with the same members is all there is to go by. */
static uint64_t ordinal_among_alike(struct members members) {
    static struct {
        uint64_t hash;
        uint64_t count;
    } seen[MEMBERSHIP_COUNT];
    size_t at = 0;
    while (at + 1 < ARRAY_SIZE(seen) && seen[at].count && seen[at].hash != members.hash)
        at++;
    seen[at].hash = members.hash;
    return ++seen[at].count;
}

/* The caller holds the lock. */
static struct communicator *add(word handle, const struct communicator *parent) {
    struct communicator *slot = take_free_slot();
    if (!slot)
        return NULL;
    struct members members = library_members(handle);
    uint64_t lineage =
        parent ? mix(parent->group->id, parent->group->sequence) : ordinal_among_alike(members);
    if (!members.size ||
        !(slot->world_ranks = calloc((size_t)members.addressable + 1, sizeof(int))) ||
        !publish(slot, handle, mix(lineage, members.hash) | 2, members))
        return NULL;
    library_watch(handle, on_freed, slot);
    return slot;
}

__attribute__((noinline)) static struct communicator *
find_or_add(word handle, const struct communicator *parent) {
    int saved_errno = errno;
    struct communicator *found = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < known_count && !found; i++)
        found = load_relaxed(&known[i].handle) == handle ? &known[i] : NULL;
    if (found || (found = add(handle, parent)))
        store_relaxed(&hints[hash_word(handle, HINT_BITS)], (uint16_t)(found - known));
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return found;
}

bool communicators_start(void) {
    return publish(take_free_slot(), library.world, WORLD_ID, library_members(library.world));
}

struct communicator *communicator_find(word handle) {
    struct communicator *hinted = &known[load_relaxed(&hints[hash_word(handle, HINT_BITS)])];
    if (!handle || handle == library.null_communicator)
        return NULL;
    if (load_acquire(&hinted->handle) == handle)
        return hinted;
    /* A signal handler may call MPI_Finalize, and must not wait for the lock. */
    return handle == library.world ? &known[0] : find_or_add(handle, NULL);
}

void communicator_add(const struct communicator *parent, word handle) {
    if (handle && handle != library.null_communicator)
        find_or_add(handle, parent);
}

int communicator_world_rank(struct communicator *communicator, int rank) {
    if (rank < 0 || rank >= communicator->addressable)
        return -1;
    if (!communicator->world_ranks)
        return rank;
    int *cached = &communicator->world_ranks[rank];
    if (!load_relaxed(cached))
        store_relaxed(cached, library_world_rank(communicator->handle, rank) + 1);
    return load_relaxed(cached) - 1;
}
