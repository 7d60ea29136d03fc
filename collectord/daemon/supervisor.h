/* The main loop's side of one worker: starts it, grants it room in the store, takes its outcome. */
#pragma once

#include "collectord/base/subprocess.h"
#include "collectord/daemon/state.h"

struct supervisor {
    /* Set by the caller. on_end() may free the supervisor. */
    struct collector *collector;
    struct account *user;
    void (*on_end)(void *context, const struct outcome *outcome);
    void (*on_late)(void *context);
    void (*on_forks)(void *context, const pid_t forks[DUMP_CHILDREN_MAX]);
    void *context;

    struct subprocess process;
    int channel;
    sd_event_source *watch;
    struct incident_info info;
    bool has_copied;
    bool is_promised;
    uint64_t awaited_round; /* of retention, while the worker waits for room; else 0 */
    struct outcome outcome;
};

/* Returns 0 or a negative errno. */
int supervisor_start(struct supervisor *supervisor, struct work *work);
/* Answers a worker that has had to wait. Call it after retention_advance(). */
void supervisor_advance(struct supervisor *supervisor);
void supervisor_done(struct supervisor *supervisor);
