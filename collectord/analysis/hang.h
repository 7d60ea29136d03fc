/* Whether a job's verdict is about a hang or a dump, or about its end. */
#pragma once

#include "collectord/analysis/finding.h"

/* The newest hang or dump. NULL if a rank failed before it, since the others then wait for that. */
const struct incident_facts *job_unexplained_hang(const struct job *job);

/* `finding` is of MOMENT_HANG. True if its ranks stood still until an end that was no cause. */
bool hang_explains_end(const struct job *job, const struct finding *finding);
