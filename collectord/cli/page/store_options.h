/* Where a job's incidents were read, for a command that is to find them again from any folder. */
#pragma once

#include "collectord/analysis/job.h"

/* " --dir PATH" for each place, quoted for a shell. The caller frees it. */
char *store_options_of(const struct job *job);
