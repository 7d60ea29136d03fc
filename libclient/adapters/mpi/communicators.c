#include "libclient/adapters/mpi/communicators.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "libclient/adapters/mpi/library.h"
#include "shm/base/util.h"

#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)
#define HINT_BITS 10

static struct known_communicator known[COMMUNICATOR_COUNT];
static uint8_t hints[1 << HINT_BITS]; /* indices into that, by a hash of the handle */
static size_t last_added;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

_Static_assert(COMMUNICATOR_COUNT == 1 << 8, "a hint is one byte");

static uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t mixed = (a ^ a >> 29) * GOLDEN + b;
    return (mixed ^ mixed >> 32) * GOLDEN;
}

static uint8_t *hint_of(uintptr_t handle) {
    return &hints[handle * GOLDEN >> (64 - HINT_BITS)];
}

/* In turns, so that a freed one's count stays visible while other ranks may still wait in it. */
static struct known_communicator *take_free_slot(void) {
    for (size_t i = 0; i < COMMUNICATOR_COUNT; i++)
        if (!load_relaxed(&known[++last_added % COMMUNICATOR_COUNT].handle))
            return &known[last_added % COMMUNICATOR_COUNT];
    return NULL;
}

static void publish(struct known_communicator *slot, uintptr_t handle, uint64_t id,
                    struct members members) {
    slot->id = id;
    slot->sequence = 0;
    slot->is_inter = members.is_inter;
    slot->addressable = members.addressable;
    *slot->shared = (struct communicator){.id = id, .size = members.size};
    /* Pairs with the acquire in communicator_find(), and covers the slot. */
    store_release(&slot->handle, handle);
}

/* Of one that a call we do not see has made, the order of first use is all there is to go by. */
static uint64_t ordinal_of_untracked_comm(struct members members) {
    static struct {
        uint64_t hash;
        uint64_t count;
    } seen[COMMUNICATOR_COUNT];
    size_t at = 0;
    while (at + 1 < ARRAY_SIZE(seen) && seen[at].count && seen[at].hash != members.hash)
        at++;
    seen[at].hash = members.hash;
    return ++seen[at].count;
}

/* The caller holds the lock. */
static struct known_communicator *add(uintptr_t handle, const struct known_communicator *parent) {
    struct known_communicator *slot = take_free_slot();
    if (!slot)
        return NULL;
    struct members members = library_members(handle);
    free(slot->world_ranks);
    if (!(slot->world_ranks = calloc((size_t)members.addressable + 1, sizeof(int))))
        return NULL;
    uint64_t lineage =
        parent ? mix(parent->id, parent->sequence) : ordinal_of_untracked_comm(members);
    publish(slot, handle, mix(lineage, members.hash) | 2, members);
    library_clear_when_freed(&slot->handle);
    return slot;
}

static struct known_communicator *find_or_add(uintptr_t handle,
                                              const struct known_communicator *parent) {
    int saved_errno = errno;
    struct known_communicator *found = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < COMMUNICATOR_COUNT && !found; i++)
        found = load_relaxed(&known[i].handle) == handle ? &known[i] : NULL;
    if (found || (found = add(handle, parent)))
        store_relaxed(hint_of(handle), (uint8_t)(found - known));
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return found;
}

void communicators_start(struct mpi_chunk *chunk) {
    for (size_t i = 0; i < COMMUNICATOR_COUNT; i++)
        known[i].shared = &chunk->communicators[i];
    publish(&known[0], library_world(), WORLD_ID, library_members(library_world()));
}

struct known_communicator *communicator_find(uintptr_t handle) {
    struct known_communicator *hinted = &known[load_relaxed(hint_of(handle))];
    if (!handle)
        return NULL;
    if (load_acquire(&hinted->handle) == handle)
        return hinted;
    /* A signal handler may call MPI_Finalize, and must not wait for the lock. */
    return handle == library_world() ? &known[0] : find_or_add(handle, NULL);
}

void communicator_add_child(const struct known_communicator *parent, uintptr_t handle) {
    if (handle)
        find_or_add(handle, parent);
}

int communicator_world_rank(struct known_communicator *communicator, int rank) {
    if (rank < 0 || rank >= communicator->addressable)
        return -1;
    if (!communicator->world_ranks)
        return rank;
    int *cached = &communicator->world_ranks[rank];
    if (!load_relaxed(cached))
        store_relaxed(cached, library_world_rank(communicator->handle, rank) + 1);
    return load_relaxed(cached) - 1;
}
