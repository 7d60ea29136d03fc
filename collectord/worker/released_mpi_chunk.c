#include "collectord/worker/released_mpi_chunk.h"

#include "collectord/base/memory.h"

/* A function's number is its place here, from 1. */
static const char names[] =
    "Barrier Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv "
    "Alltoallw Reduce Allreduce Reduce_scatter Reduce_scatter_block Scan Exscan "
    "Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall Neighbor_alltoallv "
    "Neighbor_alltoallw Comm_dup Comm_dup_with_info Comm_split Comm_split_type Comm_create "
    "Cart_create Cart_sub Graph_create Dist_graph_create Dist_graph_create_adjacent "
    "Intercomm_merge Send Ssend Bsend Rsend Recv Probe Mprobe Sendrecv Sendrecv_replace Wait "
    "Waitall Waitany Waitsome Finalize ";

struct released_chunk {
    struct chunk chunk;
    uint64_t call_count;
    struct released_call {
        uint64_t ticks, communicator, sequence;
        int32_t rank, tag, tid;
        uint16_t number, has_returned;
    } calls[64];
    struct released_communicator {
        uint64_t id, sequence, used_ticks;
        int32_t size;
        uint32_t reserved;
        struct {
            uint32_t number;
            int32_t root;
        } recent[RECENT_COLLECTIVE_COUNT];
    } communicators[256];
};

static void add_operations(struct collectives_chunk *chunk) {
    struct operation *operation = chunk->operations;
    for (const char *name = names; *name; name = strchr(name, ' ') + 1) {
        operation++;
        snprintf(operation->name, sizeof operation->name, "MPI_%.*s", (int)strcspn(name, " "),
                 name);
        operation->kind = strstr(operation->name, "Wait") ? CALL_WAITS
                          : strcasestr(operation->name, "recv") || strstr(operation->name, "robe")
                              ? CALL_RECEIVES
                          : strcasestr(operation->name, "send") ? CALL_SENDS
                                                                : CALL_COLLECTIVE;
    }
}

struct collectives_chunk *released_mpi_chunk_convert(const struct chunk_view *view) {
    if (view->size < sizeof(struct released_chunk))
        return NULL;
    auto_free struct released_chunk *old = xmemdup(view->data, sizeof *old, sizeof *old);
    struct collectives_chunk *chunk = xcalloc(1, sizeof *chunk);
    chunk->library = LIBRARY_MPI;
    chunk->flags = COLLECTIVES_LOST_CHANNELS;
    add_operations(chunk);
    for (size_t i = 0; i < ARRAY_SIZE(old->calls); i++) {
        const struct released_call *call = &old->calls[i];
        chunk->calls[i] =
            (struct recorded_call){.ticks = call->ticks,
                                   .started_ticks = call->ticks,
                                   .group = call->communicator,
                                   .sequence = call->sequence,
                                   .bytes = UNKNOWN_SIZE,
                                   .peer = call->rank,
                                   .tag = call->tag,
                                   .tid = call->tid,
                                   .operation = call->number,
                                   .state = call->has_returned ? CALL_FINISHED : CALL_AWAITED};
    }
    for (; chunk->group_count < ARRAY_SIZE(old->communicators); chunk->group_count++) {
        const struct released_communicator *from = &old->communicators[chunk->group_count];
        struct group *to = &chunk->groups[chunk->group_count];
        *to = (struct group){
            .id = from->id, .sequence = from->sequence, .size = from->size, .rank = -1};
        for (size_t i = 0; i < RECENT_COLLECTIVE_COUNT; i++)
            to->recent[i] =
                (struct collective){from->recent[i].number, from->recent[i].root, UNKNOWN_SIZE};
    }
    return chunk;
}
