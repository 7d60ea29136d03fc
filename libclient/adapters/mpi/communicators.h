/* Gives each communicator an id that its ranks agree on, without sending a message. */
#pragma once

#include "libclient/adapters/mpi/library.h"
#include "libclient/adapters/recorder/recorder.h"

struct communicator {
    word handle; /* 0: free */
    struct group *group;
    bool is_inter;
    int addressable;
    int *world_ranks; /* each plus 1, once it has been asked for; NULL for the world itself */
};

/* False if the chunk has no room even for MPI_COMM_WORLD. */
bool communicators_start(void);

/* NULL for MPI_COMM_NULL, and once there are too many. */
struct communicator *communicator_find(word handle);
/* Straight after the call that has made it. `parent` is NULL unless all its ranks made that call.
 */
void communicator_add(const struct communicator *parent, word handle);

/* Negative for a wildcard. */
int communicator_world_rank(struct communicator *communicator, int rank);
