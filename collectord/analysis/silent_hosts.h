/* The hosts of a job that left nothing. */
#pragma once

#include "collectord/analysis/host_list.h"
#include "collectord/analysis/job.h"

/* Those of Slurm's list with no incident, if the ranks with none can be theirs. Else it is empty.
 */
struct host_list job_silent_hosts(const struct job *job, size_t unknown_count);
