#include "libclient/adapters/cuda/events.h"

#include <pthread.h>

#include "shm/base/util.h"

#define SLOT_BITS 13

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot {
    CUevent event;
    struct position position;
} slots[1 << SLOT_BITS];

static struct slot *lock_slot(CUevent event) {
    pthread_mutex_lock(&lock);
    return &slots[hash_word((uintptr_t)event, SLOT_BITS)];
}

void events_set(CUevent event, const struct position *position) {
    *lock_slot(event) = (struct slot){event, *position};
    pthread_mutex_unlock(&lock);
}

struct position events_get(CUevent event) {
    const struct slot *slot = lock_slot(event);
    struct position position = slot->event == event ? slot->position : (struct position){0};
    pthread_mutex_unlock(&lock);
    return position;
}

void events_forget(CUevent event) {
    struct slot *slot = lock_slot(event);
    if (slot->event == event)
        *slot = (struct slot){0};
    pthread_mutex_unlock(&lock);
}
