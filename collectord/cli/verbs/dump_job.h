/* `afterlog dump --job`. */
#pragma once

#include <stdbool.h>

/* This node's ranks, or where it has none, every node's through Slurm. `name` may be NULL. Returns
 * the exit code. */
int dump_job(const char *name, bool on_all_nodes);
/* Only this node's, of which there may be none. */
void dump_job_if_here(const char *name);
