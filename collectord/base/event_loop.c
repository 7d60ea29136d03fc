#include "collectord/base/event_loop.h"

#include <string.h>

#include "collectord/base/diagnostics.h"

#define TIMER_ACCURACY_US 500

int event_loop_new(sd_event **event, sigset_t blocked) {
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return sd_event_new(event);
}

int event_loop_run_once(sd_event *event) {
    int result = sd_event_run(event, UINT64_MAX);
    if (result < 0)
        complain("the event loop failed: %s", strerror(-result));
    return result;
}

void timer_arm(sd_event *event, sd_event_source **timer, int64_t delay_ns,
               sd_event_time_handler_t handler, void *context) {
    *timer = sd_event_source_disable_unref(*timer);
    uint64_t due_us = (uint64_t)(clock_ns(CLOCK_MONOTONIC) + delay_ns) / 1000;
    int result = sd_event_add_time(event, timer, CLOCK_MONOTONIC, due_us, TIMER_ACCURACY_US,
                                   handler, context);
    if (result < 0)
        complain("cannot set a timer: %s", strerror(-result));
}

static int do_nothing(sd_event_source *source, uint64_t now_us, void *context) {
    (void)source;
    (void)now_us;
    (void)context;
    return 0;
}

/* To sd-event, a null handler would mean the end of the loop. */
void timer_wake(sd_event *event, sd_event_source **timer, int64_t delay_ns) {
    timer_arm(event, timer, delay_ns, do_nothing, NULL);
}

bool is_within(int64_t since_ns, int64_t span_ns) {
    return since_ns && clock_ns(CLOCK_MONOTONIC) - since_ns < span_ns;
}
