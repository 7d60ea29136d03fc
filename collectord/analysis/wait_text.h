/* Waits in words. The caller frees each text. */
#pragma once

#include "collectord/analysis/finding.h"
#include "collectord/analysis/waits.h"

/* "all_reduce #1042 (group dp0, 25 MiB)", with a peer as the job numbers it. */
char *describe_wait(const struct rank_waits *own);

/*
 * "ranks 0-1,3 have waited 4 min in all_reduce #1042 (25 MiB); rank 2 finished #1041 and is in
 * load_batch (data.py:88)". Some rank must be waiting.
 */
char *headline_of_waits(const struct job *job, const struct finding *finding);
