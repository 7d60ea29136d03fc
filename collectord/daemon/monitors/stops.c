/*
 * Notices ranks that are stopped. Slurm and Open MPI send SIGCONT before the SIGTERM that ends a
 * job, so at that end nothing shows which rank held the others up.
 */
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/worker/stop.h"

#define POLL_INTERVAL_NS NS_PER_SECOND
/* That interval, and the second that Open MPI leaves between its two signals. */
#define MEMORY_NS (3 * NS_PER_SECOND)

extern const struct monitor stop_monitor;

/* On CLOCK_MONOTONIC, or 0. */
static int64_t *last_stopped_ns(const struct client *client) {
    return MONITOR_STATE(client, stop_monitor, int64_t);
}

static struct timer *timer_of(const struct collector *collector) {
    return MONITOR_STATE(collector, stop_monitor, struct timer);
}

static bool is_running_rank(const struct client *client) {
    return client->header.may_have_peers && !client_has_ended(client);
}

static void on_timer(void *context) {
    struct collector *collector = context;
    bool has_any = false;
    const struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        if (!is_running_rank(client))
            continue;
        has_any = true;
        if (client->pid && process_is_suspended(client->pid))
            *last_stopped_ns(client) = clock_ns(CLOCK_MONOTONIC);
    }
    if (has_any)
        timer_arm(collector->event, timer_of(collector), POLL_INTERVAL_NS, on_timer, collector);
}

static void start_polling(struct client *client) {
    struct collector *collector = client->collector;
    if (is_running_rank(client) && !timer_of(collector)->source)
        timer_arm(collector->event, timer_of(collector), POLL_INTERVAL_NS, on_timer, collector);
}

/* The worker for its end may start much later. */
static void on_end(struct client *client) {
    if (!is_within(*last_stopped_ns(client), MEMORY_NS))
        *last_stopped_ns(client) = 0;
}

static void prepare_work(const struct client *client, struct work *work) {
    work->was_stopped = client_has_ended(client) ? *last_stopped_ns(client) != 0
                                                 : is_within(*last_stopped_ns(client), MEMORY_NS);
}

static void done(struct collector *collector) {
    timer_cancel(timer_of(collector));
}

const struct monitor stop_monitor = {
    .done = done,
    .on_arrival = start_polling,
    .on_join = start_polling,
    .on_end = on_end,
    .prepare_work = prepare_work,
};
