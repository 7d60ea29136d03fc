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

void timer_cancel(struct timer *timer) {
    timer->source = sd_event_source_disable_unref(timer->source);
}

static int on_due(sd_event_source *source, uint64_t now_us, void *context) {
    (void)source;
    (void)now_us;
    struct timer *timer = context;
    timer_cancel(timer);
    if (timer->handler)
        timer->handler(timer->context);
    return 0;
}

void timer_arm(sd_event *event, struct timer *timer, int64_t delay_ns,
               void (*handler)(void *context), void *context) {
    timer_cancel(timer);
    *timer = (struct timer){.handler = handler, .context = context};
    uint64_t due_us = (uint64_t)(clock_ns(CLOCK_MONOTONIC) + delay_ns) / 1000;
    int result = sd_event_add_time(event, &timer->source, CLOCK_MONOTONIC, due_us,
                                   TIMER_ACCURACY_US, on_due, timer);
    if (result < 0)
        complain("cannot set a timer: %s", strerror(-result));
}

void timer_wake(sd_event *event, struct timer *timer, int64_t delay_ns) {
    timer_arm(event, timer, delay_ns, NULL, NULL);
}

bool is_within(int64_t since_ns, int64_t span_ns) {
    return since_ns && clock_ns(CLOCK_MONOTONIC) - since_ns < span_ns;
}
