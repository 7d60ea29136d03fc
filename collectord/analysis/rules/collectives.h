/* Who waits for whom, by what the MPI adapter has counted. */
#pragma once

#include "collectord/analysis/verdict.h"

/* Adds the suspects that this shows, if any. For a mismatch it also sets the summary. */
void verdict_follow_mpi_calls(struct verdict *verdict);
