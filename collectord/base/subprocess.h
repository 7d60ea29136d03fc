/* A child of the main loop, for whatever may block or must be done as another user. */
#pragma once

#include <stdbool.h>

#include "collectord/base/event_loop.h"

struct subprocess {
    /* Set by the caller. on_late() may be NULL; it follows the SIGKILL at the time limit. */
    void (*on_end)(void *context, int wait_status);
    void (*on_late)(void *context);
    void *context;

    pid_t pid; /* 0 unless it runs */
    bool is_late;
    sd_event_source *exit_watch;
    struct timer deadline;
};

/*
 * Like fork(), but a failure is a negative errno. The child has only the standard descriptors and
 * those of `kept` that are not negative, and dies with the loop.
 */
pid_t subprocess_fork(struct subprocess *child, sd_event *event, uint64_t timeout_ms,
                      const int *kept, size_t kept_count);
/* In the child, after a change of user has undone that. */
void subprocess_die_with_parent(void);

/* Kills it, and calls nothing. */
void subprocess_done(struct subprocess *child);

/* The standard descriptors stay open too. */
bool close_all_but(const int *kept, size_t count);
