/* An sd-event loop that may have subprocesses, and its timers. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <systemd/sd-event.h>

#include "shm/base/clock.h"

/* Blocks only SIGCHLD and `blocked`, and makes a failed write an error rather than a signal. */
int event_loop_new(sd_event **event, sigset_t blocked);
/* Sleeps until one event has been handled. Returns a negative errno after saying why. */
int event_loop_run_once(sd_event *event);

/* Starts as zeros, and must not move while it is armed. */
struct timer {
    sd_event_source *source; /* NULL unless it is armed */
    void (*handler)(void *context);
    void *context;
};

/* Calls `handler` once, `delay_ns` from now, replacing any earlier time. */
void timer_arm(sd_event *event, struct timer *timer, int64_t delay_ns,
               void (*handler)(void *context), void *context);
/* The same with no handler, for work that follows every turn of the loop. */
void timer_wake(sd_event *event, struct timer *timer, int64_t delay_ns);
void timer_cancel(struct timer *timer);

/* Whether `since_ns`, on CLOCK_MONOTONIC, is less than `span_ns` ago. False for 0. */
bool is_within(int64_t since_ns, int64_t span_ns);
