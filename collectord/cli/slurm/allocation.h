/* The incidents of one Slurm job, with all its steps. */
#pragma once

#include "collectord/analysis/jobs.h"
#include "collectord/cli/stores.h"

void allocation_read(struct jobs *jobs, const struct stores *stores, const char *number);
/* Writes those of this host to FOLDER/HOST.tar, and nothing if it has none. */
void allocation_export(const struct jobs *jobs, const char *folder);
