#include "collectord/daemon/clients/kills.h"

#include "collectord/base/memory.h"
#include "shm/base/clock.h"

/* A process with much memory, or a GPU's, takes long to die. */
#define MEMORY_NS (60 * NS_PER_SECOND)

void kills_note(struct kills **kills, const struct message *message) {
    if (!*kills)
        *kills = xcalloc(1, sizeof **kills);
    size_t index = (*kills)->count++ % KILLS_KEPT;
    (*kills)->items[index].type = message->type;
    (*kills)->items[index].parent = message->sender_pid;
    (*kills)->items[index].child = message->value;
    (*kills)->items[index].at_ns = clock_ns(CLOCK_MONOTONIC);
}

bool kills_has(const struct kills *kills, enum message_type type, pid_t parent, pid_t child) {
    int64_t since_ns = clock_ns(CLOCK_MONOTONIC) - MEMORY_NS;
    for (size_t i = 0; kills && i < min_size(kills->count, KILLS_KEPT); i++)
        if (kills->items[i].type == type && kills->items[i].parent == parent &&
            kills->items[i].at_ns > since_ns &&
            (!kills->items[i].child || kills->items[i].child == child))
            return true;
    return false;
}
