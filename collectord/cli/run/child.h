/* Runs the user's command as if we were not there. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct child {
    pid_t pid;
    int signal; /* that ended it, or 0 */
    int exit_code;
};

/* Tells `run` that a rank has connected. It is ignored by default, so a late one is harmless. */
#define CHILD_CALL_SIGNAL SIGURG

struct child_setup {
    pid_t tracer;                   /* that may trace the command under Yama, or 0 */
    struct sigaction child_action;  /* the command's, for SIGCHLD */
    void (*on_call)(void *context); /* at CHILD_CALL_SIGNAL, while the command runs */
    void *context;
};

/*
 * Passes signals on until the command ends, and leaves it unreaped: on an old kernel the collector
 * can learn its status only from the zombie. `tracer` may trace it under Yama, unless it is 0.
 */
struct child child_run(char **command, const struct child_setup *setup);

/* Reaps the command, and returns its exit code or dies of its signal. */
int child_end_alike(const struct child *child);

/* Runs the command in this process. If that fails, it ends as a shell would. */
_Noreturn void child_become(char **command);
