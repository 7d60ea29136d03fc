/* Copies from a running process. */
#pragma once

#include "collectord/store/writer.h"
#include "collectord/symbols/snapshot.h"

struct live_process {
    pid_t pid;
    int memory_fd; /* -1 if we may not read it */
};

void live_process_init(struct live_process *process, pid_t pid);
void live_process_done(struct live_process *process);

/* A memory_reader, whose context is a live_process. */
bool live_process_read(void *process, uint64_t address, void *out, size_t size);

/*
 * Stops the process and calls `first`, which copies whatever must be of the same moment. If that
 * returns true, adds every thread and the modules to the snapshot. Returns as process_stop().
 */
int live_process_copy(struct live_process *process, struct snapshot *snapshot,
                      bool (*first)(void *context), void *context);
