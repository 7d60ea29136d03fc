/*
 * Keeps a process from causing an out-of-memory kill in its cgroup, which under `afterlog run` is
 * the job's. A high oom_score_adj is not enough: memory.oom.group kills every process, and Slurm
 * may end a step for any kill. RLIMIT_DATA would count mapped files, and not see the job or other
 * workers grow.
 */
#pragma once

#include <stdint.h>

#define EXIT_SHORT_OF_MEMORY 75

/* What this process's cgroups can still give, with cached files. UINT64_MAX if none has a limit. */
uint64_t memory_headroom(void);

/*
 * From now on the process exits with EXIT_SHORT_OF_MEMORY once it has taken more than is left. A
 * timer's signal does the checking, so a call that is never restarted may fail with EINTR.
 */
void memory_guard_start(void);
