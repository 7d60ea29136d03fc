/* The known members of each group or communicator, by the recorders' counts. */
#pragma once

#include "collectord/analysis/call_facts.h"

struct member {
    int32_t rank; /* in the job */
    const struct group_count *count;
};

struct membership {
    uint64_t key;
    const struct member *members; /* by their rank in the group */
    size_t count;
    const struct member *last; /* that has called the fewest collectives */
};

struct memberships {
    struct member *members;
    size_t member_count;
    struct membership *items; /* by key */
    size_t count;
};

/* Starting from zeros, add each rank, and then sort. */
void memberships_add(struct memberships *all, int32_t rank, const struct call_facts *calls);
void memberships_sort(struct memberships *all);
void memberships_done(struct memberships *all);

/* NULL if no rank knows it, or if more claim it than it has: their ids then agree by chance. */
const struct membership *memberships_find(const struct memberships *all, uint64_t key);
/* The job's rank for one of the group's, or -1. */
int32_t membership_rank(const struct membership *membership, int32_t rank_in_group);
