/* Lists a running process's mappings, and the ELF objects among them. */
#pragma once

#include "collectord/worker/live.h"

/* `tid` is a thread that has not ended. */
void live_read_mappings(const struct live_process *process, pid_t tid, struct snapshot *snapshot);
/* Needs the mappings, but the process may be running again. */
void live_list_modules(struct live_process *process, pid_t tid, struct snapshot *snapshot);
