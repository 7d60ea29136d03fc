#include "libclient/adapters/mpi/requests.h"

#define BUCKET_BITS 8
#define BUCKET_SIZE 4
#define TABLE_SIZE (BUCKET_SIZE << BUCKET_BITS)

static word active_handles[TABLE_SIZE];
static struct recorded_call *active_calls[TABLE_SIZE];
static word prepared_handles[TABLE_SIZE];
static struct new_call prepared_calls[TABLE_SIZE];

/* The index of `wanted` in the bucket of `handle`, or -1. */
static inline int find(const word *table, word handle, word wanted) {
    int first = (int)hash_word(handle, BUCKET_BITS) * BUCKET_SIZE;
    for (int i = first; i < first + BUCKET_SIZE; i++)
        if (load_acquire(&table[i]) == wanted)
            return i;
    return -1;
}

static inline int claim(word *table, word handle) {
    int index = find(table, handle, 0);
    if (index >= 0 && !recorder_has_threads())
        store_relaxed(&table[index], handle);
    else if (index >= 0 && !swap_if(&table[index], 0, handle))
        return -1;
    return index;
}

struct recorded_call *requests_take(word handle) {
    int index = handle ? find(active_handles, handle, handle) : -1;
    if (index < 0)
        return NULL;
    /* All sends that finish at once share a handle, so two threads may come for one entry. */
    struct recorded_call *call =
        recorder_has_threads() ? __atomic_exchange_n(&active_calls[index], NULL, __ATOMIC_ACQ_REL)
                               : active_calls[index];
    if (call) {
        store_relaxed(&active_calls[index], NULL);
        store_release(&active_handles[index], 0);
    }
    return call;
}

void requests_put(word handle, struct recorded_call *call) {
    /* A handle is given out again only once its earlier call has finished. */
    struct recorded_call *earlier = requests_take(handle);
    if (earlier)
        recorder_leave(earlier, CALL_FINISHED, NULL);
    int index =
        call && handle && handle != library.null_request ? claim(active_handles, handle) : -1;
    if (index >= 0)
        store_release(&active_calls[index], call);
    else
        recorder_leave(call, CALL_FINISHED, NULL);
}

void requests_prepare(word handle, const struct new_call *call) {
    requests_unprepare(handle);
    int index = claim(prepared_handles, handle);
    if (index >= 0)
        prepared_calls[index] = *call;
    else
        recorder_set_flags(COLLECTIVES_LOST_CHANNELS, true);
}

const struct new_call *requests_find_prepared(word handle) {
    int index = handle ? find(prepared_handles, handle, handle) : -1;
    return index < 0 ? NULL : &prepared_calls[index];
}

void requests_unprepare(word handle) {
    int index = handle ? find(prepared_handles, handle, handle) : -1;
    if (index >= 0)
        store_release(&prepared_handles[index], 0);
}
