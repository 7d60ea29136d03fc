/* Which rank of a job is to blame, and where the others were. */
#pragma once

#include "collectord/analysis/groups.h"

struct verdict {
    const struct job *job;
    struct finding finding; /* of the first rule that matches */
    struct rank_group *groups;
    size_t group_count;
    struct rank_list unknown; /* the ranks that are in no group */
};

/* The job's ranks must be indexed, as jobs_load_ranks() leaves them. It reads no file. */
void verdict_judge(struct verdict *verdict, const struct job *job);
/* All ranks are known, and were only asked to end, as a script may ask of its own steps. */
bool verdict_is_imposed_end(const struct verdict *verdict);
void verdict_done(struct verdict *verdict);
