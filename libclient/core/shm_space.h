/*
 * How much of /dev/shm segments may take. A program dies of SIGBUS in its own buffer if we have
 * left it too little, so of a small one, such as a container's, they take an eighth at most.
 * Async-signal-safe.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool shm_space_is_small(void);
bool shm_space_admits_segment(void);
bool shm_space_admits_growth(size_t size);

/* On the segments of a user's dead processes. Harmless ones go while all exceed the second. */
struct leftover_bounds {
    size_t size_max;
    size_t harmless_size_max;
};

struct leftover_bounds shm_space_for_leftovers(void);

/* `directory` is /dev/shm. */
void shm_visit_segments(int directory, void (*visit)(void *context, const char *name),
                        void *context);
