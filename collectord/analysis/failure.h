/* Which of the incidents that one failure left tells its cause. */
#pragma once

#include "collectord/analysis/jobs.h"

struct failure {
    struct catalog catalog;
    struct incident_facts *incidents;
    size_t count;
    const struct incident_facts *cause; /* NULL if there is no incident */
    /* Set if a job's verdict explains more. `cause` may then be a launcher that failed later. */
    struct jobs jobs;
    const struct job *job;
    bool launcher_has_crashed;
};

/* Finds the failure of this user's `afterlog run` with that token. */
void failure_of_run(struct failure *failure, const struct loader *loader, const char *token);
void failure_done(struct failure *failure);

/* The cause of the newest failure in `catalog`, which is loaded and ends with a whole incident. */
const struct incident *failure_of_newest(const struct loader *loader, struct catalog *catalog);
