/* Runs the user's command as if we were not there. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct child {
    pid_t pid;
    int signal; /* that ended it, or 0 */
    int exit_code;
};

/*
 * Passes signals on until the command ends, and leaves it unreaped: on an old kernel the collector
 * can learn its status only from the zombie. `tracer` may trace it under Yama, unless it is 0.
 */
struct child child_run(char **command, pid_t tracer, const struct sigaction *child_action);

/* Reaps it, and returns its exit code or dies of its signal. */
int child_end_alike(const struct child *child);
