/* Which rank of a job is to blame, and where the others were. */
#pragma once

#include "collectord/analysis/finding.h"

/* Ranks in one state, at one place. */
struct rank_group {
    struct rank_list members;
    enum rank_state state;
    const struct incident_facts *first; /* the representative of its lowest rank */
    /* "MPI_Allreduce #1042" if the adapter shows them all in it, else its name alone, or NULL. */
    const char *call;
};

struct verdict {
    const struct job *job;
    struct finding finding;    /* of the first rule that matches */
    struct rank_group *groups; /* the largest first, and the suspects' last */
    size_t group_count;
    struct rank_list unknown;
};

/* The job's ranks must be indexed, as jobs_load_ranks() leaves them. It reads no file. */
void verdict_judge(struct verdict *verdict, const struct job *job);
void verdict_done(struct verdict *verdict);
