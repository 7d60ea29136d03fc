/* Stops every thread of a process with ptrace, for as short a time as can be. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "collectord/worker/restart.h"

struct tracee {
    pid_t tid;
    bool seized;
    bool stopped;       /* one that is stuck in the kernel does not */
    int signal;         /* that was on its way to the thread, and is passed on */
    bool is_group_stop; /* as by SIGSTOP, which would have interrupted its call anyway */
    struct blocked_call call;
};

typedef void while_stopped(void *context, const struct tracee *tracees, size_t count);

/* By SIGSTOP or its like. */
bool process_is_suspended(pid_t pid);
/* A tracer keeps it stopped. This takes a few milliseconds if it has one. */
bool process_is_debugged(pid_t pid);

/* Returns 0, or a negative errno if no thread could be seized; `action` is then not called. */
int process_stop(pid_t pid, while_stopped *action, void *context);
