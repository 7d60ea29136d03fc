/* Sorts a store's incidents into jobs, and finds the one that a user means. */
#pragma once

#include "collectord/analysis/job.h"
#include "collectord/analysis/loader.h"

struct jobs {
    struct catalog catalog; /* its summaries are not kept; see incident_load() */
    struct incident_facts *incidents;
    size_t facts_count;
    struct job *items; /* oldest first */
    size_t count;
    struct stacks *frames; /* owns the frames of the incidents' stacks */
    struct thread_cache *threads;
    bool keeps_lone; /* set it to have the facts of the incidents that are of no job */
    struct incident_facts *lone;
    size_t lone_count;
};

/* Loads the facts of the incidents that are listed in jobs->catalog, but not their stacks. */
void jobs_sort_out(struct jobs *jobs, const struct loader *loader);
/* Adds what a verdict needs to one of the jobs: its stacks, and its `ranks`. Call it once. */
void jobs_load_ranks(struct jobs *jobs, const struct job *job, const struct loader *loader);
void jobs_done(struct jobs *jobs);

/* `name` is the job's, its allocation's, or either with ".STEP". */
bool launch_is_named(const char *job, const struct launch *launch, const char *name);
/* The same, or by the id of one of its incidents. */
bool job_is_named(const struct job *job, const char *name);

/* False for a job that was only terminated before its ranks had joined, as a monitor is. */
bool job_has_failure(const struct job *job);
/* Of the steps and restarts that `newest` ends, the first that failed. `name` may be NULL. */
const struct job *jobs_first_failed(const struct jobs *jobs, const struct job *newest,
                                    const char *name);
/* That of the newest job of that name, or of any for NULL; or a job that it has started. NULL if
 * none. */
const struct job *jobs_find(const struct jobs *jobs, const char *name);
/* For each job, whether it only started others of them, as a batch script does. The caller frees
 * it. */
bool *jobs_find_launchers(const struct jobs *jobs);
/* Whether a batch script among them ended badly. */
bool jobs_have_failed_script(const struct jobs *jobs);
/* Of one allocation's jobs, the failure whose verdict its output still lacks. NULL if none. */
const struct job *jobs_find_unreported(const struct jobs *jobs);

/* True for other steps and restarts of its allocation, and jobs of the same name. */
bool job_is_related(const struct job *job, const struct job *other);
