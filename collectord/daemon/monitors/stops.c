/*
 * Notices ranks that are stopped. Slurm sends SIGCONT before the SIGTERM that ends a job, so at
 * that end nothing shows which rank held the others up.
 */
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/worker/stop.h"

#define POLL_INTERVAL_NS NS_PER_SECOND

extern const struct monitor stop_monitor;

/* At the last poll. */
static bool *was_stopped(const struct client *client) {
    return MONITOR_STATE(client, stop_monitor, bool);
}

static struct timer *timer_of(const struct collector *collector) {
    return MONITOR_STATE(collector, stop_monitor, struct timer);
}

static bool is_watched(const struct client *client) {
    return client->header.may_have_peers && client->pid && !client_has_ended(client);
}

static void on_timer(void *context) {
    struct collector *collector = context;
    bool has_any = false;
    const struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        has_any |= !client_has_ended(client);
        if (is_watched(client))
            *was_stopped(client) = process_is_suspended(client->pid);
    }
    if (has_any)
        timer_arm(collector->event, timer_of(collector), POLL_INTERVAL_NS, on_timer, collector);
}

/* Any client may become a rank later. */
static void on_arrival(struct client *client) {
    struct collector *collector = client->collector;
    if (!timer_of(collector)->source)
        timer_arm(collector->event, timer_of(collector), POLL_INTERVAL_NS, on_timer, collector);
}

static void prepare_work(const struct client *client, struct work *work) {
    work->was_stopped = *was_stopped(client);
}

static void done(struct collector *collector) {
    timer_cancel(timer_of(collector));
}

const struct monitor stop_monitor = {
    .done = done,
    .on_arrival = on_arrival,
    .prepare_work = prepare_work,
};
