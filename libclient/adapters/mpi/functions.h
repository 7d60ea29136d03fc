/* The MPI functions that are recorded, and where their arguments are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ARGUMENT_COUNT_MAX 12
#define NO (-1)

/* What a call does, which says how it is recorded. */
enum role {
    ROLE_INITIALIZES,
    ROLE_FINALIZES,
    ROLE_COLLECTIVE,
    ROLE_CREATES,       /* a communicator, in a collective of its parent */
    ROLE_CREATES_APART, /* among fewer ranks than its parent has */
    ROLE_SYNCHRONIZES,  /* on a window, with ranks that are not known */
    ROLE_SENDS,
    ROLE_RECEIVES,
    ROLE_EXCHANGES,
    ROLE_PEEKS,
    ROLE_POLLS_FOR_MESSAGE, /* `output` is its flag */
    ROLE_POLLS_AND_TAKES,
    ROLE_PREPARES_SEND, /* for MPI_Start */
    ROLE_PREPARES_RECEIVE,
    /* From here on, `count` and `type` are the number and the array of requests. */
    ROLE_STARTS,
    ROLE_FREES,
    ROLE_CANCELS,
    ROLE_WAITS, /* `output` is the index of the one that has finished, if there is such */
    ROLE_WAITS_FOR_SOME,
    ROLE_TESTS_ALL, /* `output` is its flag */
    ROLE_TESTS_ANY,
    ROLE_TESTS_SOME,
};

/* Positions of arguments, or NO. */
struct function {
    char name[26]; /* without MPI_ */
    uint8_t role;
    int8_t communicator;
    int8_t rank; /* a peer or a root */
    int8_t tag;
    int8_t count; /* with `type`, only where all ranks must agree on the size */
    int8_t type;
    int8_t output; /* a new request or communicator, unless the role says otherwise */
};

/* MPI-4 has each of these also with 64-bit counts, as NAME_c. */
#define WITH_LARGE(X, name, ...) \
    X(name, name, false, __VA_ARGS__) X(name##_c, name, true, __VA_ARGS__)
#define PLAIN(X, name, ...) X(name, name, false, __VA_ARGS__)

/* The blocking call, and the one that returns a request. */
#define COLLECTIVE(X, name, starter, communicator, root, count, type)             \
    WITH_LARGE(X, name, ROLE_COLLECTIVE, communicator, root, NO, count, type, NO) \
    WITH_LARGE(X, starter, ROLE_COLLECTIVE, communicator, root, NO, count, type, (communicator) + 1)
#define MESSAGE(X, name, starter, role, preparing_role) \
    WITH_LARGE(X, name, role, 5, 3, 4, NO, NO, NO)      \
    WITH_LARGE(X, starter, role, 5, 3, 4, NO, NO, 6)    \
    WITH_LARGE(X, name##_init, preparing_role, 5, 3, 4, NO, NO, 6)
#define CREATOR(X, name, output) PLAIN(X, name, ROLE_CREATES, 0, NO, NO, NO, NO, output)
#define ON_WINDOW(X, name) PLAIN(X, name, ROLE_SYNCHRONIZES, NO, NO, NO, NO, NO, NO)
#define ON_REQUESTS(X, name, role, count, array, output) \
    PLAIN(X, name, role, NO, NO, NO, count, array, output)

/* X(symbol, name, has 64-bit counts, role, communicator, rank, tag, count, type, output) */
#define EACH_FUNCTION(X)                                                    \
    PLAIN(X, Init, ROLE_INITIALIZES, NO, NO, NO, NO, NO, NO)                \
    PLAIN(X, Init_thread, ROLE_INITIALIZES, NO, NO, NO, NO, NO, NO)         \
    PLAIN(X, Finalize, ROLE_FINALIZES, NO, NO, NO, NO, NO, NO)              \
    PLAIN(X, Barrier, ROLE_COLLECTIVE, 0, NO, NO, NO, NO, NO)               \
    PLAIN(X, Ibarrier, ROLE_COLLECTIVE, 0, NO, NO, NO, NO, 1)               \
    COLLECTIVE(X, Bcast, Ibcast, 4, 3, 1, 2)                                \
    COLLECTIVE(X, Gather, Igather, 7, 6, NO, NO)                            \
    COLLECTIVE(X, Gatherv, Igatherv, 8, 7, NO, NO)                          \
    COLLECTIVE(X, Scatter, Iscatter, 7, 6, NO, NO)                          \
    COLLECTIVE(X, Scatterv, Iscatterv, 8, 7, NO, NO)                        \
    COLLECTIVE(X, Allgather, Iallgather, 6, NO, 4, 5)                       \
    COLLECTIVE(X, Allgatherv, Iallgatherv, 7, NO, NO, NO)                   \
    COLLECTIVE(X, Alltoall, Ialltoall, 6, NO, 4, 5)                         \
    COLLECTIVE(X, Alltoallv, Ialltoallv, 8, NO, NO, NO)                     \
    COLLECTIVE(X, Alltoallw, Ialltoallw, 8, NO, NO, NO)                     \
    COLLECTIVE(X, Reduce, Ireduce, 6, 5, 2, 3)                              \
    COLLECTIVE(X, Allreduce, Iallreduce, 5, NO, 2, 3)                       \
    COLLECTIVE(X, Reduce_scatter, Ireduce_scatter, 5, NO, NO, NO)           \
    COLLECTIVE(X, Reduce_scatter_block, Ireduce_scatter_block, 5, NO, 2, 3) \
    COLLECTIVE(X, Scan, Iscan, 5, NO, 2, 3)                                 \
    COLLECTIVE(X, Exscan, Iexscan, 5, NO, 2, 3)                             \
    COLLECTIVE(X, Neighbor_allgather, Ineighbor_allgather, 6, NO, NO, NO)   \
    COLLECTIVE(X, Neighbor_allgatherv, Ineighbor_allgatherv, 7, NO, NO, NO) \
    COLLECTIVE(X, Neighbor_alltoall, Ineighbor_alltoall, 6, NO, NO, NO)     \
    COLLECTIVE(X, Neighbor_alltoallv, Ineighbor_alltoallv, 8, NO, NO, NO)   \
    COLLECTIVE(X, Neighbor_alltoallw, Ineighbor_alltoallw, 8, NO, NO, NO)   \
    PLAIN(X, Comm_idup, ROLE_COLLECTIVE, 0, NO, NO, NO, NO, 2)              \
    CREATOR(X, Comm_dup, 1)                                                 \
    CREATOR(X, Comm_dup_with_info, 2)                                       \
    CREATOR(X, Comm_split, 3)                                               \
    CREATOR(X, Comm_split_type, 4)                                          \
    CREATOR(X, Comm_create, 2)                                              \
    CREATOR(X, Cart_create, 5)                                              \
    CREATOR(X, Cart_sub, 2)                                                 \
    CREATOR(X, Graph_create, 5)                                             \
    CREATOR(X, Dist_graph_create, 8)                                        \
    CREATOR(X, Dist_graph_create_adjacent, 9)                               \
    CREATOR(X, Intercomm_merge, 2)                                          \
    PLAIN(X, Comm_create_group, ROLE_CREATES_APART, NO, NO, NO, NO, NO, 3)  \
    PLAIN(X, Intercomm_create, ROLE_CREATES_APART, NO, NO, NO, NO, NO, 5)   \
    ON_WINDOW(X, Win_fence)                                                 \
    ON_WINDOW(X, Win_lock)                                                  \
    ON_WINDOW(X, Win_lock_all)                                              \
    ON_WINDOW(X, Win_unlock)                                                \
    ON_WINDOW(X, Win_unlock_all)                                            \
    ON_WINDOW(X, Win_start)                                                 \
    ON_WINDOW(X, Win_complete)                                              \
    ON_WINDOW(X, Win_wait)                                                  \
    MESSAGE(X, Send, Isend, ROLE_SENDS, ROLE_PREPARES_SEND)                 \
    MESSAGE(X, Ssend, Issend, ROLE_SENDS, ROLE_PREPARES_SEND)               \
    MESSAGE(X, Bsend, Ibsend, ROLE_SENDS, ROLE_PREPARES_SEND)               \
    MESSAGE(X, Rsend, Irsend, ROLE_SENDS, ROLE_PREPARES_SEND)               \
    MESSAGE(X, Recv, Irecv, ROLE_RECEIVES, ROLE_PREPARES_RECEIVE)           \
    WITH_LARGE(X, Sendrecv, ROLE_EXCHANGES, 10, 8, 9, NO, NO, NO)           \
    WITH_LARGE(X, Isendrecv, ROLE_EXCHANGES, 10, 8, 9, NO, NO, 11)          \
    WITH_LARGE(X, Sendrecv_replace, ROLE_EXCHANGES, 7, 5, 6, NO, NO, NO)    \
    WITH_LARGE(X, Isendrecv_replace, ROLE_EXCHANGES, 7, 5, 6, NO, NO, 8)    \
    PLAIN(X, Probe, ROLE_PEEKS, 2, 0, 1, NO, NO, NO)                        \
    PLAIN(X, Mprobe, ROLE_RECEIVES, 2, 0, 1, NO, NO, NO)                    \
    PLAIN(X, Iprobe, ROLE_POLLS_FOR_MESSAGE, 2, 0, 1, NO, NO, 3)            \
    PLAIN(X, Improbe, ROLE_POLLS_AND_TAKES, 2, 0, 1, NO, NO, 3)             \
    ON_REQUESTS(X, Start, ROLE_STARTS, NO, 0, NO)                           \
    ON_REQUESTS(X, Startall, ROLE_STARTS, 0, 1, NO)                         \
    ON_REQUESTS(X, Request_free, ROLE_FREES, NO, 0, NO)                     \
    ON_REQUESTS(X, Cancel, ROLE_CANCELS, NO, 0, NO)                         \
    ON_REQUESTS(X, Wait, ROLE_WAITS, NO, 0, NO)                             \
    ON_REQUESTS(X, Waitall, ROLE_WAITS, 0, 1, NO)                           \
    ON_REQUESTS(X, Waitany, ROLE_WAITS, 0, 1, 2)                            \
    ON_REQUESTS(X, Waitsome, ROLE_WAITS_FOR_SOME, 0, 1, 2)                  \
    ON_REQUESTS(X, Test, ROLE_TESTS_ALL, NO, 0, 1)                          \
    ON_REQUESTS(X, Testall, ROLE_TESTS_ALL, 0, 1, 2)                        \
    ON_REQUESTS(X, Testany, ROLE_TESTS_ANY, 0, 1, 2)                        \
    ON_REQUESTS(X, Testsome, ROLE_TESTS_SOME, 0, 1, 2)

/* The sending half of ROLE_EXCHANGES has its arguments where MPI_Send has. */
#define DESTINATION_ARGUMENT 3
#define SEND_TAG_ARGUMENT 4
