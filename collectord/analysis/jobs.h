/* Sorts a store's incidents into jobs, and finds the one that a user means. */
#pragma once

#include "collectord/analysis/facts.h"
#include "collectord/cli/stores.h"

#define JOB_SIZE_MAX (1 << 20)

/* One launch: no two steps or restarts are the same job. */
struct job {
    struct incident_facts *incidents; /* by rank, then by time; those without a rank come first */
    size_t count;
    char *name;  /* "123.0" for a step of Slurm's */
    size_t size; /* the launcher's, or else one more than the highest rank */
    int64_t started_ns;
    int64_t time_ns; /* of its newest incident */
};

struct jobs {
    struct catalog catalog; /* its summaries are not kept; see incident_load() */
    struct incident_facts *incidents;
    size_t facts_count;
    struct job *items; /* oldest first */
    size_t count;
};

/* Of the incidents that are listed in jobs->catalog. Complains of damaged ones. */
void jobs_sort_out(struct jobs *jobs);
/* Lists the stores, and does that. Says what is wrong when it returns false. */
bool jobs_read(struct jobs *jobs, const struct stores *stores);
void jobs_done(struct jobs *jobs);

/* `name` is the job's, its allocation's, or either with ".STEP". */
bool launch_is_named(const char *job, const struct launch *launch, const char *name);
/* The same, or by the id of one of its incidents. */
bool job_is_named(const struct job *job, const char *name);

/* The newest so named, or with NULL of all; or a job that this one has started. NULL if none. */
const struct job *jobs_find(const struct jobs *jobs, const char *name);
/* By the verb's remaining arguments. Says what is wrong when it returns NULL. */
const struct job *jobs_pick(const struct jobs *jobs, char **arguments);

/* Other steps and restarts of its allocation, and jobs of the same name. */
bool job_is_related(const struct job *job, const struct job *other);
