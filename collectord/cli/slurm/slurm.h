/* What Slurm runs at the start of a task, after a step and after a job. Each returns an exit code.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "collectord/base/identity.h"

enum recording {
    RECORDING_OFF,
    RECORDING_ON,
    RECORDING_GPU,
};

/* Prints the changes to the task's environment. `output` is its stdout's file; `program` may be
 * NULL. */
int slurm_task_prolog(enum recording recording, const char *output, const char *program);
/* From the plugin, `arguments` are the program and the failed tasks. They end with NULL. */
int slurm_task_epilog(char **arguments);
/* Prints the verdict on the step, if it can be had here. Without `has_failed` that is unknown. */
int slurm_srun_epilog(bool has_failed, const char *program);
/* Writes the verdict that the job's output lacks, in the background and as the job's user. */
int slurm_epilog(uint64_t wait_ms);
/* Saves the job's ranks on this node, and unless `folder` is NULL, exports them there. */
int slurm_dump_node(const char *job, const char *folder);
/* Does that on every node through srun, and prints the verdict. `name` may be NULL. Returns -1 if
 * Slurm runs no such job. */
int slurm_dump_job(const char *name);

/* By SLURM_JOB_UID and SLURM_JOB_GID, with no other groups. */
bool slurm_job_user(struct identity *user);
bool slurm_become(struct identity user);

/* By the variables of a task or of srun. The caller frees these. */
char *slurm_run_token(void);
char *slurm_verdict_file(const char *folder);
