/* Which job or failure a verb means, and `--job [JOB]` and `--rank RANKS` for verbs that otherwise
 * take one process. */
#pragma once

#include "collectord/analysis/outcomes.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/times.h"
#include "collectord/cli/verbs.h"

/* clang-format off */
#define OPTIONS_OF_JOB_CHOICE \
    {"job", optional_argument, NULL, 'j'}, \
    {"rank", required_argument, NULL, OPTION_RANK}
/* clang-format on */

/* With no range it holds all ranks, and also what has no rank. */
struct rank_choice {
    struct rank_range {
        int32_t first;
        int32_t last;
    } * ranges;
    size_t count;
};

struct job_choice {
    bool is_of_job;
    char *name; /* NULL: the newest */
    struct rank_choice ranks;
};

bool rank_choice_holds(const struct rank_choice *choice, int32_t rank);

/* Reads those stores for the analysis, with progress and complaints on stderr. */
struct loader loader_of(const struct stores *stores);

/* The verdicts on the jobs that ended within that time. */
struct job_outcomes jobs_judge_within(struct jobs *jobs, const struct stores *stores,
                                      const struct time_range *range);

/* These say what is wrong when they return false or NULL. */
bool jobs_read(struct jobs *jobs, const struct stores *stores);
/* Perhaps only those that are related to the job of that name, or with NULL to the newest. */
bool jobs_read_one(struct jobs *jobs, const struct stores *stores, const char *name);
/* The job that the verb's operands name: one, or none for the newest. */
const struct job *jobs_pick(const struct jobs *jobs, char **arguments);
/* As stores_pick(), but with no id it is the cause of the newest failure. */
const struct incident *failure_pick(const struct stores *stores, char **arguments,
                                    struct catalog *catalog);
/* For one of OPTIONS_OF_JOB_CHOICE, with its `optarg`. */
bool job_choice_apply_option(struct job_choice *choice, int option);
/* After the options. With --job, the one operand may be the job's name. */
bool job_choice_finish(struct job_choice *choice, char **operands);
const struct job *job_choice_pick(const struct job_choice *choice, const struct stores *stores,
                                  struct jobs *jobs);

void job_choice_done(struct job_choice *choice);
