/* How each rank ended, and how suspicious that is: on one host by time, between hosts by kind. */
#pragma once

#include "collectord/analysis/job.h"
#include "collectord/model/reason.h"

struct ending {
    const struct incident_facts *facts;
    enum suspicion suspicion;
};

/* Goes by the incident alone, so it never gives SUSPICION_STRUCK. */
enum suspicion suspicion_of(const struct incident_facts *facts);
/* The same, but none for a child's end that its rank outlived, or that says less than the rank's.
 */
enum suspicion suspicion_in_rank(const struct rank *rank, const struct incident_facts *facts);
/* The rank's first incident in which it gave up or had a fault, or NULL. */
const struct incident_facts *rank_own_failure(const struct rank *rank);

/* Each host's first ending, the most suspicious first. The caller frees them. */
struct ending *job_first_endings(const struct job *job, size_t *count);
