/*
 * AFTERLOG_HANG_TIMEOUT. The processes of one rank, or of one run, are watched together. When they
 * may have been silent for that long, a worker looks at each one's newest record.
 */
#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/monitors/early_exits.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/monitors/peers.h"
#include "collectord/daemon/tasks.h"
#include "config/units.h"

#define TIMEOUT_MIN_MS 100

struct hang_watch {
    LIST_ENTRY(hang_watch) link;
    struct collector *collector;
    const struct account *user;
    uint64_t group;
    uint32_t timeout_ms;
    size_t member_count;
    struct timer timer;
    int64_t active_ns;
    int64_t probed_ns;
    size_t probes_due;
    bool has_fired;
};

LIST_HEAD(hang_watches, hang_watch);

extern const struct monitor hang_monitor;

struct watch_member {
    struct hang_watch *watch; /* NULL for a client with no timeout */
    bool owes_probe;
};

static struct watch_member *member_of(const struct client *client) {
    return MONITOR_STATE(client, hang_monitor, struct watch_member);
}

static struct hang_watch *watch_of(const struct client *client) {
    return member_of(client)->watch;
}

static int64_t deadline_ns(const struct hang_watch *watch) {
    return watch->active_ns + watch->timeout_ms * NS_PER_MS;
}

static bool is_running_member(const struct client *client, const struct hang_watch *watch) {
    return watch_of(client) == watch && !client_has_ended(client);
}

/* As part of the run that holds the rank, or as a rank of an outer job: torchrun under srun. */
static bool launches(const struct client *launcher, const struct client *rank) {
    const struct client_header *outer = &launcher->header;
    const struct client_header *inner = &rank->header;
    if (launcher->user != rank->user || !inner->may_have_peers || !watch_of(launcher) ||
        !watch_of(rank))
        return false;
    return outer->hang_group == inner->run ||
           (outer->run == inner->run && outer->job != inner->job &&
            outer->pid == inner->ancestors[0]);
}

static bool has_running_ranks(const struct client *launcher) {
    const struct client *client;
    LIST_FOREACH (client, &launcher->collector->clients, link) {
        if (!client_has_ended(client) && launches(launcher, client))
            return true;
    }
    return false;
}

/* NULL if there are only helpers, or if it is a launcher, whose ranks are watched in its place. */
static const struct client *find_principal(const struct hang_watch *watch) {
    const struct client *principal = NULL;
    const struct client *client;
    LIST_FOREACH (client, &watch->collector->clients, link) {
        if (!is_running_member(client, watch))
            continue;
        if (has_running_ranks(client))
            return NULL;
        if (!(client->header.flags & SEGMENT_FLAG_HELPER))
            principal = client;
    }
    return principal;
}

static void save_hang(struct hang_watch *watch, const struct client *principal) {
    const struct client_header *hung = &principal->header;
    char buffer[32];
    struct text timeout = text_over(buffer, sizeof buffer);
    text_append_duration(&timeout, watch->timeout_ms);
    auto_free char *who =
        hung->may_have_peers ? string_printf("rank %d", hung->rank) : xstrdup("it");
    auto_free char *message = string_printf("%s recorded nothing for %s", who, timeout.data);
    inform("uid %u, pid %d: %s; saving it%s", watch->user->uid, principal->pid, message,
           hung->may_have_peers ? "s job, for `afterlog job`" : "");
    if (hung->may_have_peers)
        peers_dump_job(principal, REASON_HANG, message, -1);
    struct dump_order order = {
        .reason = REASON_HANG, .includes_children = true, .children_max = DUMP_CHILDREN_MAX};
    copy_string(order.message, sizeof order.message, message);
    struct client *client;
    LIST_FOREACH (client, &watch->collector->clients, link) {
        if (!hung->may_have_peers && is_running_member(client, watch)) {
            tasks_add_order(client, &order, -1);
            early_exits_save(client, -1);
        }
        if (hung->may_have_peers && watch_of(client) && client->user == watch->user &&
            client->header.job == hung->job)
            watch_of(client)->has_fired = true;
    }
    watch->has_fired = true;
}

static probe_handler on_probed;

static void on_timer(void *context) {
    struct hang_watch *watch = context;
    const struct client *principal = watch->has_fired ? NULL : find_principal(watch);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!principal)
        watch->active_ns = now_ns;
    if (watch->has_fired)
        return;
    if (now_ns < deadline_ns(watch)) {
        timer_arm(watch->collector->event, &watch->timer, deadline_ns(watch) - now_ns, on_timer,
                  watch);
    } else if (watch->probed_ns >= deadline_ns(watch)) {
        save_hang(watch, principal);
    } else {
        watch->probed_ns = now_ns;
        struct client *client;
        LIST_FOREACH (client, &watch->collector->clients, link) {
            if (!is_running_member(client, watch))
                continue;
            watch->probes_due++;
            member_of(client)->owes_probe = true;
            tasks_add_probe(client, on_probed);
        }
    }
}

/* It leaves the rest to the timer, so that no list changes under the caller's feet. */
static void on_probed(const struct client *client, int64_t active_ns) {
    struct hang_watch *watch = watch_of(client);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!member_of(client)->owes_probe)
        return;
    member_of(client)->owes_probe = false;
    if (active_ns <= 0 || active_ns > now_ns)
        active_ns = now_ns;
    if (active_ns > watch->active_ns)
        watch->active_ns = active_ns;
    if (--watch->probes_due == 0)
        timer_arm(watch->collector->event, &watch->timer, 0, on_timer, watch);
}

static void on_arrival(struct client *client) {
    uint32_t timeout_ms = client->header.hang_timeout_ms;
    uint64_t group = client->header.hang_group;
    if (timeout_ms < TIMEOUT_MIN_MS)
        return;
    struct hang_watches *watches =
        MONITOR_STATE(client->collector, hang_monitor, struct hang_watches);
    struct hang_watch *watch;
    LIST_FOREACH (watch, watches, link) {
        if (watch->user == client->user && watch->group == group && watch->timeout_ms == timeout_ms)
            break;
    }
    if (!watch) {
        watch = xmalloc(sizeof *watch);
        *watch = (struct hang_watch){.collector = client->collector,
                                     .user = client->user,
                                     .group = group,
                                     .timeout_ms = timeout_ms};
        LIST_INSERT_HEAD(watches, watch, link);
        timer_arm(watch->collector->event, &watch->timer, timeout_ms * NS_PER_MS, on_timer, watch);
    }
    /* The start and the end of a process are signs of life too. */
    watch->active_ns = clock_ns(CLOCK_MONOTONIC);
    watch->member_count++;
    member_of(client)->watch = watch;
}

static void on_end(struct client *client) {
    if (!watch_of(client))
        return;
    int64_t now_ns = watch_of(client)->active_ns = clock_ns(CLOCK_MONOTONIC);
    const struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (launches(other, client))
            watch_of(other)->active_ns = now_ns;
    }
}

static void on_release(struct client *client) {
    struct hang_watch *watch = watch_of(client);
    if (!watch || --watch->member_count)
        return;
    LIST_REMOVE(watch, link);
    timer_cancel(&watch->timer);
    free(watch);
}

static void on_join(struct client *client) {
    if (!watch_of(client) || watch_of(client)->group == client->header.hang_group)
        return;
    on_probed(client, 0);
    on_release(client);
    member_of(client)->watch = NULL;
    on_arrival(client);
}

const struct monitor hang_monitor = {
    .on_join = on_join,
    .on_arrival = on_arrival,
    .on_end = on_end,
    .on_release = on_release,
};
