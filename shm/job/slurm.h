/* What Slurm and afterlog's plugin for it tell a task. docs/slurm.md describes the whole. */
#pragma once

#include "shm/base/text.h"
#include "shm/base/util.h"

/* Starts the AFTERLOG_RUN of a step's tasks. No `afterlog run` stands behind such a token. */
#define SLURM_RUN_PREFIX "slurm."
#define SLURM_BATCH_STEP "batch"

/* Where the job's verdict is to go. `srun --export=NONE` passes on only names that start so. */
#define VERDICT_FILE_VARIABLE "SLURM_AFTERLOG_FILE"
#define STEP_NODES_VARIABLE "SLURM_STEP_NODELIST"
#define JOB_NODES_VARIABLE "SLURM_JOB_NODELIST"
#define NODE_VARIABLE "SLURMD_NODENAME"

/* A process copies these for its incident's `launch`, whatever the environment list says. */
#define LAUNCH_VARIABLES \
    VERDICT_FILE_VARIABLE " " STEP_NODES_VARIABLE " " JOB_NODES_VARIABLE " " NODE_VARIABLE

static inline bool run_is_slurms(const char *token) {
    return token && starts_with(token, SLURM_RUN_PREFIX);
}
