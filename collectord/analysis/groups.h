/* Groups the ranks that are in one state, at one place. */
#pragma once

#include "collectord/analysis/finding.h"

struct rank_group {
    struct rank_list members;
    enum rank_state state;
    const struct incident_facts *first; /* the representative of its lowest rank */
    /* "MPI_Allreduce #1042" if a recorder shows them all in it, else its name alone, or NULL. */
    const char *call;
};

/* The groups of the known ranks: the largest first, and the suspects' last. */
struct rank_group *groups_of(const struct job *job, const struct finding *finding, size_t *count);
