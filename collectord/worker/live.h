/* Copies from a running process. */
#pragma once

#include "collectord/symbols/snapshot.h"

struct live_process {
    pid_t pid;
    int memory_fd; /* -1 if we may not read it */
};

void live_process_init(struct live_process *process, pid_t pid);
void live_process_done(struct live_process *process);

/* Of /proc/PID/task/TID. */
int open_task_file(pid_t pid, pid_t tid, const char *name, int flags);

/* A memory_reader, whose context is a live_process. */
bool live_process_read(void *process, uint64_t address, void *out, size_t size);

struct stopped_process;
typedef void live_action(void *context, struct stopped_process *stopped);

/* Calls `action` while every thread is stopped. Returns as process_stop(). */
int live_process_stop(struct live_process *process, live_action *action, void *context);
/* For the action. The threads' names and the modules are added once the process runs again. */
void live_copy_threads(struct stopped_process *stopped, struct snapshot *snapshot);
