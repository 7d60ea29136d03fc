/* Gives each communicator an id that its ranks agree on, without sending a message. */
#pragma once

#include <stdbool.h>

#include "shm/format/mpi.h"

struct known_communicator {
    uintptr_t handle; /* 0: free */
    struct communicator *shared;
    uint64_t id;
    uint64_t sequence;
    bool is_inter;
    int addressable;
    int *world_ranks; /* each plus 1, once it has been asked for; NULL for the world itself */
};

void communicators_start(struct mpi_chunk *chunk);

/* NULL for MPI_COMM_NULL, and once there are too many. */
struct known_communicator *communicator_find(uintptr_t handle);
/* Straight after the collective on `parent` that has made it. */
void communicator_add_child(const struct known_communicator *parent, uintptr_t handle);

/* Negative for a wildcard. */
int communicator_world_rank(struct known_communicator *communicator, int rank);
