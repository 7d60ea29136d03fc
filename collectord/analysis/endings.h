/* How each rank ended: by a cause, by a symptom of another's trouble, or by an imposed end. */
#pragma once

#include "collectord/analysis/job.h"

/* Goes by the incident alone, so it never gives SUSPICION_STRUCK. */
enum suspicion suspicion_of(const struct incident_facts *facts);

/* Sets each rank's `ending`. Only times of one host are compared. */
void job_find_endings(struct job *job);

/* Whether the rank failed by itself, rather than by a signal from outside or with code 0. */
static inline bool ending_is_failure(const struct ending *ending) {
    return ending->suspicion >= SUSPICION_DOUBTFUL;
}

/* Of the ranks whose ending has that suspicion. */
size_t job_count_endings(const struct job *job, enum suspicion suspicion);
/* The lowest rank that ended with that symptom, or NULL. */
const struct rank *job_find_symptom(const struct job *job, enum trouble trouble);
