/*
 * A ptrace stop makes epoll_wait(), timed socket calls and a few others fail with EINTR, though no
 * handler ran. This has such a call made again, with its timeout begun anew.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Only aarch64 needs it: a stopped thread's first argument is gone there. */
struct blocked_call {
    long number; /* -1: none */
    uint64_t first_argument;
    uint64_t sp;
    uint64_t pc;
};

/* Just before the thread is interrupted. */
struct blocked_call blocked_call_of(pid_t tid);
/* The thread is in a ptrace stop, and not because its whole process was stopped. */
void restart_interrupted_call(pid_t tid, const struct blocked_call *before);
