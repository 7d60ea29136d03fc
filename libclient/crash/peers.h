/*
 * A launcher kills a job within milliseconds of a rank's end, so that rank waits until the others
 * are copied. These do nothing in a process that is no rank. Async-signal-safe.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Reports this rank's end, a mask of enum rank_end, and waits until its peers are copied. */
void peers_await_copies(int end, int64_t deadline_ns);
void peers_await_copies_at_exit(int code);

/* Lets the rank's own `afterlog run`, which the launcher will kill too, print the verdict. */
void peers_await_report(int64_t deadline_ns);

/* True if this process has just been saved because another rank failed. */
bool peers_have_failed(void);
