/* The least that any recorder must do: read the counter, and store 32 bytes into a ring. */
#pragma once

#include "shm/base/machine.h"
#include "shm/base/util.h"

#define FLOOR_RING_SIZE (256 * 1024)

static inline void floor_records(int count, uint64_t value) {
    static volatile uint64_t ring[FLOOR_RING_SIZE / sizeof(uint64_t)];
    static unsigned next;
    for (unsigned i = next, end = next += (unsigned)count; i != end; i++) {
        volatile uint64_t *record = &ring[(size_t)i * 4 % ARRAY_SIZE(ring)];
        record[0] = machine_counter();
        record[1] = i;
        record[2] = i + 1;
        record[3] = value;
    }
}
