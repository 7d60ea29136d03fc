/* The gist of the verdict on each of many jobs. */
#pragma once

#include "collectord/analysis/finding.h"
#include "collectord/analysis/jobs.h"

struct job_outcome {
    const struct job *job;
    enum cause cause;
    enum advice advice;
    enum confidence confidence;
    struct rank_list suspects;
    struct host_list suspect_hosts;
    char *headline;
    const struct incident_facts *focus; /* as finding_focus(), or NULL */
    const char *program;
    char *failure; /* the program, the cause and the line: equal where jobs failed alike */
};

struct job_outcomes {
    struct job_outcome *items; /* oldest first */
    size_t count;
};

/* Judges those that `is_wanted` passes, but none that only started another. It may call
 * jobs_load_ranks() on each. */
struct job_outcomes jobs_judge(struct jobs *jobs, const struct loader *loader,
                               bool (*is_wanted)(const struct job *job, const void *context),
                               const void *context);
void job_outcomes_done(struct job_outcomes *outcomes);
