/*
 * A ptrace stop makes epoll_wait(), timed socket calls and a few others fail with EINTR, though no
 * handler ran. This has such a call made again, with its timeout begun anew.
 */
#pragma once

#include "collectord/worker/blocked_call.h"

/* The thread is in a ptrace stop, and not because its whole process was stopped. */
void restart_interrupted_call(pid_t tid, const struct blocked_call *before);
