#include "collectord/analysis/waits.h"

#include "collectord/base/memory.h"
#include "shm/format/mpi.h"

const struct mpi_position *job_call_of(const struct job *job, size_t rank) {
    return facts_blocked_call(job->ranks[rank].at[MOMENT_HANG]);
}

static int compare_members(const void *left, const void *right) {
    const struct member *a = left;
    const struct member *b = right;
    return a->count->id != b->count->id ? COMPARE(a->count->id, b->count->id)
                                        : COMPARE(a->rank, b->rank);
}

bool job_visit_communicators(const struct job *job, enum moment moment,
                             bool (*visit)(const struct job *job, const struct member *members,
                                           size_t count, void *context),
                             void *context) {
    auto_free struct member *members = NULL;
    size_t count = 0;
    for (size_t rank = 0; rank < job->size; rank++) {
        const struct incident_facts *hung = job->ranks[rank].at[moment];
        for (size_t i = 0; hung && hung->mpi && i < hung->mpi->communicator_count; i++)
            *array_push(members, count) = (struct member){rank, &hung->mpi->communicators[i]};
    }
    if (count)
        qsort(members, count, sizeof *members, compare_members);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start; end < count && members[end].count->id == members[start].count->id;)
            end++;
        if (visit(job, members + start, end - start, context))
            return true;
    }
    return false;
}

/* A rank without the adapter's counts has not got through MPI_Init, or was not saved. */
static void await_absent_ranks(const struct job *job, bool *is_awaited) {
    /* Where many are unknown, it is their nodes that were not saved. */
    bool few_are_unknown = 3 * job_count_unknown(job, MOMENT_HANG) <= job->size;
    for (size_t i = 0; i < job->size; i++) {
        const struct incident_facts *hung = job->ranks[i].at[MOMENT_HANG];
        is_awaited[i] |= hung ? !hung->mpi : few_are_unknown;
    }
}

static bool await_laggards(const struct job *job, const struct member *members, size_t count,
                           void *context) {
    bool *is_awaited = context;
    int64_t furthest_wait = 0;
    for (const struct member *member = members; member < members + count; member++) {
        const struct mpi_position *call = job_call_of(job, member->rank);
        if (call && call->communicator == member->count->id && call->sequence > furthest_wait)
            furthest_wait = call->sequence;
    }
    for (const struct member *member = members; member < members + count; member++)
        is_awaited[member->rank] |= member->count->sequence < furthest_wait;
    if (furthest_wait && members->count->id == WORLD_ID)
        await_absent_ranks(job, is_awaited);
    return false;
}

bool *job_awaited_ranks(const struct job *job) {
    bool *is_awaited = xcalloc(job->size + 1, sizeof *is_awaited);
    job_visit_communicators(job, MOMENT_HANG, await_laggards, is_awaited);
    for (size_t i = 0; i < job->size; i++) {
        const struct mpi_position *call = job_call_of(job, i);
        if (call && call->awaited >= 0 && (size_t)call->awaited < job->size)
            is_awaited[call->awaited] = true;
    }
    return is_awaited;
}
