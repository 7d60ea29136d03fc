/* Jobs of three ranks on NCCL, under the rig's collector. `variables` go before each command. */
#pragma once

#include "tests/support/jobs.h"

#define NCCL_RANKS 3
#define ON_NCCL_DOUBLE "LD_LIBRARY_PATH=$BUILD/programs/nccl "

void start_nccl_job(struct process *ranks[NCCL_RANKS], const char *variables, const char *scenario);

void assert_stuck_nccl_rank_is_named(const char *variables);
void assert_skipped_nccl_collective_is_named(const char *variables);
void assert_killed_nccl_rank_is_named(const char *variables);
