#include "libclient/adapters/cuda/buffers.h"

#include <stdlib.h>

#include "shm/base/util.h"

#define BUFFER_COUNT 1024

/* Allocated at first use and kept. The lowest free one is lent, so few are ever touched. */
static uint8_t *buffers[BUFFER_COUNT];
static bool is_lent[BUFFER_COUNT];

uint8_t *buffers_lend(void) {
    for (size_t i = 0; i < BUFFER_COUNT; i++) {
        if (load_relaxed(&is_lent[i]) || !swap_if(&is_lent[i], false, true))
            continue;
        uint8_t *buffer = buffers[i] ? buffers[i] : malloc(BUFFER_SIZE);
        store_relaxed(&buffers[i], buffer);
        if (!buffer)
            store_release(&is_lent[i], false);
        return buffer;
    }
    return NULL;
}

void buffers_take_back(uint8_t *buffer) {
    for (size_t i = 0; buffer && i < BUFFER_COUNT; i++) {
        if (load_relaxed(&buffers[i]) == buffer) {
            /* Pairs with the swap in buffers_lend(), and covers our reading of the buffer. */
            store_release(&is_lent[i], false);
            return;
        }
    }
}

bool buffers_are_lent(void) {
    for (size_t i = 0; i < BUFFER_COUNT; i++)
        if (load_relaxed(&is_lent[i]))
            return true;
    return false;
}
