/* The chunk in which the MPI adapter keeps a rank's last calls. It is apart from the rings, which a
 * busy rank's calls would empty of the program's own records. */
#pragma once

#include "shm/format/segment.h"

#define NO_ARGUMENT (-1)

enum call_kind {
    CALL_COLLECTIVE, /* its `rank` argument is the root */
    CALL_CREATES,    /* a collective whose last argument gets a new communicator */
    CALL_SENDS,
    CALL_RECEIVES,
    CALL_WAITS,
    CALL_FINALIZES,
};

/*
 * Name, kind, number of arguments, and the positions of the communicator, a rank and a tag. The
 * order is part of the segment format, so a new function goes last.
 */
/* clang-format off */
#define EACH_MPI_CALL(X) \
    X(Barrier, CALL_COLLECTIVE, 1, 0, -1, -1) \
    X(Bcast, CALL_COLLECTIVE, 5, 4, 3, -1) \
    X(Gather, CALL_COLLECTIVE, 8, 7, 6, -1) \
    X(Gatherv, CALL_COLLECTIVE, 9, 8, 7, -1) \
    X(Scatter, CALL_COLLECTIVE, 8, 7, 6, -1) \
    X(Scatterv, CALL_COLLECTIVE, 9, 8, 7, -1) \
    X(Allgather, CALL_COLLECTIVE, 7, 6, -1, -1) \
    X(Allgatherv, CALL_COLLECTIVE, 8, 7, -1, -1) \
    X(Alltoall, CALL_COLLECTIVE, 7, 6, -1, -1) \
    X(Alltoallv, CALL_COLLECTIVE, 9, 8, -1, -1) \
    X(Alltoallw, CALL_COLLECTIVE, 9, 8, -1, -1) \
    X(Reduce, CALL_COLLECTIVE, 7, 6, 5, -1) \
    X(Allreduce, CALL_COLLECTIVE, 6, 5, -1, -1) \
    X(Reduce_scatter, CALL_COLLECTIVE, 6, 5, -1, -1) \
    X(Reduce_scatter_block, CALL_COLLECTIVE, 6, 5, -1, -1) \
    X(Scan, CALL_COLLECTIVE, 6, 5, -1, -1) \
    X(Exscan, CALL_COLLECTIVE, 6, 5, -1, -1) \
    X(Neighbor_allgather, CALL_COLLECTIVE, 7, 6, -1, -1) \
    X(Neighbor_allgatherv, CALL_COLLECTIVE, 8, 7, -1, -1) \
    X(Neighbor_alltoall, CALL_COLLECTIVE, 7, 6, -1, -1) \
    X(Neighbor_alltoallv, CALL_COLLECTIVE, 9, 8, -1, -1) \
    X(Neighbor_alltoallw, CALL_COLLECTIVE, 9, 8, -1, -1) \
    X(Comm_dup, CALL_CREATES, 2, 0, -1, -1) \
    X(Comm_dup_with_info, CALL_CREATES, 3, 0, -1, -1) \
    X(Comm_split, CALL_CREATES, 4, 0, -1, -1) \
    X(Comm_split_type, CALL_CREATES, 5, 0, -1, -1) \
    X(Comm_create, CALL_CREATES, 3, 0, -1, -1) \
    X(Cart_create, CALL_CREATES, 6, 0, -1, -1) \
    X(Cart_sub, CALL_CREATES, 3, 0, -1, -1) \
    X(Graph_create, CALL_CREATES, 6, 0, -1, -1) \
    X(Dist_graph_create, CALL_CREATES, 9, 0, -1, -1) \
    X(Dist_graph_create_adjacent, CALL_CREATES, 10, 0, -1, -1) \
    X(Intercomm_merge, CALL_CREATES, 3, 0, -1, -1) \
    X(Send, CALL_SENDS, 6, 5, 3, 4) \
    X(Ssend, CALL_SENDS, 6, 5, 3, 4) \
    X(Bsend, CALL_SENDS, 6, 5, 3, 4) \
    X(Rsend, CALL_SENDS, 6, 5, 3, 4) \
    X(Recv, CALL_RECEIVES, 7, 5, 3, 4) \
    X(Probe, CALL_RECEIVES, 4, 2, 0, 1) \
    X(Mprobe, CALL_RECEIVES, 5, 2, 0, 1) \
    X(Sendrecv, CALL_RECEIVES, 12, 10, 8, 9) \
    X(Sendrecv_replace, CALL_RECEIVES, 9, 7, 5, 6) \
    X(Wait, CALL_WAITS, 2, -1, -1, -1) \
    X(Waitall, CALL_WAITS, 3, -1, -1, -1) \
    X(Waitany, CALL_WAITS, 4, -1, -1, -1) \
    X(Waitsome, CALL_WAITS, 5, -1, -1, -1) \
    X(Finalize, CALL_FINALIZES, 0, -1, -1, -1)

#define NUMBER_OF_CALL(name, ...) CALL_##name,
enum call_number { NO_CALL, EACH_MPI_CALL(NUMBER_OF_CALL) CALL_NUMBER_COUNT };
/* clang-format on */

#define RECORDED_CALL_COUNT 64
#define COMMUNICATOR_COUNT 256
#define RECENT_COLLECTIVE_COUNT 8
#define WORLD_ID 1
#define MPI_COMPONENT "mpi"

struct recorded_call {
    uint64_t ticks;        /* at its start, and stored last; 0: being written */
    uint64_t communicator; /* 0: none, or one too many */
    uint64_t sequence;     /* of a collective */
    int32_t rank;          /* in MPI_COMM_WORLD; negative: any, or none */
    int32_t tag;           /* negative: any, or none */
    int32_t tid;
    uint16_t number;
    uint16_t has_returned;
};

struct collective {
    uint32_t number;
    int32_t root; /* in MPI_COMM_WORLD; negative: none */
};

struct communicator {
    uint64_t id;       /* the same in all its ranks; 0: unused */
    uint64_t sequence; /* collectives entered */
    uint64_t used_ticks;
    int32_t size;
    uint32_t reserved;
    struct collective recent[RECENT_COLLECTIVE_COUNT]; /* by sequence, modulo their count */
};

struct mpi_chunk {
    struct chunk chunk;
    uint64_t call_count;
    struct recorded_call calls[RECORDED_CALL_COUNT]; /* by that count, modulo theirs */
    struct communicator communicators[COMMUNICATOR_COUNT];
};

_Static_assert(sizeof(struct recorded_call) == 40 && sizeof(struct communicator) == 96,
               "segment format");

/* For the adapter. NULL if there is no room, or another adapter has it. */
__attribute__((visibility("default"))) struct mpi_chunk *afterlog_mpi_v1(enum tick_source *clock);
