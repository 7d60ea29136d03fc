/* Which rank of a job is to blame, and where the others were. */
#pragma once

#include <jansson.h>

#include "collectord/analysis/jobs.h"
#include "collectord/analysis/rank_list.h"
#include "collectord/analysis/rank_stack.h"

enum rank_state {
    RANK_UNKNOWN,
    RANK_SUSPECT,
    RANK_FAILED,      /* too, but later */
    RANK_CONSEQUENCE, /* saved or ended because another failed */
    RANK_TERMINATED,  /* with the whole job, from outside */
    RANK_WAITING,     /* in MPI or its like, in a job that hangs */
    RANK_RUNNING,
    RANK_FINISHED, /* with exit code 0, and stored only for its trace */
    RANK_STATE_COUNT,
};

extern const char *const rank_state_names[RANK_STATE_COUNT];

struct rank {
    const struct incident_facts *incidents; /* all of its processes', by time */
    size_t count;
    const struct incident_facts *representative; /* the one that the verdict goes by, or NULL */
    struct rank_stack stack;
    enum rank_state state;
};

/* Ranks in one state, at one place. */
struct rank_group {
    struct rank_list members;
    const struct rank *first;
    bool is_in_one_call; /* of MPI, with the same arguments */
};

#define CAUSE_NONE "none"

struct verdict {
    const struct job *job;
    struct rank *ranks; /* as many as the job's size */
    size_t host_count;
    json_t *stack_pool;

    const char *cause;         /* a reason, or "abort", "mismatch", "deadlock" or "none" */
    char *summary;             /* one sentence */
    struct rank_list suspects; /* the likeliest first */
    bool order_is_uncertain;
    json_t *notes;
    struct rank_group *groups; /* the largest first, and the suspects' last */
    size_t group_count;
    struct rank_list unknown;
};

void verdict_init(struct verdict *verdict, const struct job *job);
void verdict_done(struct verdict *verdict);

/* The incident of the likeliest suspect, or NULL. */
const struct incident_facts *verdict_suspect(const struct verdict *verdict);
json_t *verdict_json(const struct verdict *verdict);

/* "MPI_Allreduce #1042" if the adapter shows them all in it, or NULL. */
const char *rank_group_call(const struct rank_group *group);

/* For the parts of the analysis. */
void verdict_add_suspect(struct verdict *verdict, const struct rank *rank);
__attribute__((format(printf, 2, 3))) void verdict_add_note(struct verdict *verdict,
                                                            const char *format, ...);
int32_t verdict_rank_number(const struct verdict *verdict, const struct rank *rank);
