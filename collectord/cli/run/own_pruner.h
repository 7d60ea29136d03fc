/*
 * Holds the user's own stores to the retention limits, in a process beside `run`'s collector. No
 * incident waits for it, and of all the runs that share a home only one reads the store at a time.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct own_pruner {
    const char *named_store; /* is never pruned; may be NULL */
    time_t started;
    pid_t pid; /* 0 until it is first woken */
    int channel;
    bool has_new_incidents;
};

/* Without a named store, it first prunes what earlier runs have left. */
void own_pruner_start(struct own_pruner *pruner, const char *named_store);
/* After an incident was stored. */
void own_pruner_wake(struct own_pruner *pruner);
/* Waits a moment for it. In a large store it then finishes by itself. */
void own_pruner_finish(struct own_pruner *pruner);
