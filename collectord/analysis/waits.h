/* Who waits for whom at a hang, by what the MPI adapter has counted. */
#pragma once

#include "collectord/analysis/job.h"

struct member {
    size_t rank;
    const struct communicator_count *count;
};

/* Calls `visit` with the known members of each communicator, by rank, until it returns true. */
bool job_visit_communicators(const struct job *job, enum moment moment,
                             bool (*visit)(const struct job *job, const struct member *members,
                                           size_t count, void *context),
                             void *context);

/* For each rank, whether another waits for it. The caller frees them. */
bool *job_awaited_ranks(const struct job *job);

/* The call that the rank is blocked in, or NULL. */
const struct mpi_position *job_call_of(const struct job *job, size_t rank);
