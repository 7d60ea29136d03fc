#include "collectord/daemon/monitors/hangs.h"

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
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
    sd_event_source *timer;
    int64_t active_ns;
    int64_t probed_ns;
    size_t probes_due;
    bool has_fired;
};

static int64_t deadline_ns(const struct hang_watch *watch) {
    return watch->active_ns + watch->timeout_ms * NS_PER_MS;
}

static bool is_running_member(const struct client *client, const struct hang_watch *watch) {
    return client->hang_watch == watch && !client->ended;
}

/* As part of the run that holds the rank, or as a rank of an outer job: torchrun under srun. */
static bool launches(const struct client *launcher, const struct client *rank) {
    const struct membership *inner = &rank->membership;
    if (!launcher->hang_watch || launcher->user != rank->user || !inner->may_have_peers)
        return false;
    return launcher->hang_watch->group == rank->run ||
           (launcher->run == rank->run && launcher->membership.job != inner->job &&
            launcher->own_pid == rank->parent_pid);
}

static bool has_running_ranks(const struct client *launcher) {
    const struct client *client;
    LIST_FOREACH (client, &launcher->collector->clients, link) {
        if (!client->ended && launches(launcher, client))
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
        if (!(client->flags & SEGMENT_FLAG_HELPER))
            principal = client;
    }
    return principal;
}

static void save_hang(struct hang_watch *watch, const struct client *principal) {
    const struct membership *hung = &principal->membership;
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
    struct client *client;
    LIST_FOREACH (client, &watch->collector->clients, link) {
        if (!hung->may_have_peers && is_running_member(client, watch))
            tasks_add_dump(client, REASON_HANG, message, -1);
        if (hung->may_have_peers && client->hang_watch && client->user == watch->user &&
            client->membership.job == hung->job)
            client->hang_watch->has_fired = true;
    }
    watch->has_fired = true;
}

/* Probes only queue work and arm this, so that no list changes under the caller's feet. */
static int on_timer(sd_event_source *source, uint64_t now_us, void *context) {
    (void)source;
    (void)now_us;
    struct hang_watch *watch = context;
    const struct client *principal = watch->has_fired ? NULL : find_principal(watch);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!principal)
        watch->active_ns = now_ns;
    if (watch->has_fired)
        return 0;
    if (now_ns < deadline_ns(watch)) {
        timer_arm(watch->collector->event, &watch->timer, deadline_ns(watch) - now_ns, on_timer,
                  watch);
    } else if (watch->probed_ns >= deadline_ns(watch)) {
        save_hang(watch, principal);
    } else {
        watch->probed_ns = now_ns;
        struct client *client;
        LIST_FOREACH (client, &watch->collector->clients, link) {
            if (is_running_member(client, watch) && ++watch->probes_due)
                tasks_add_probe(client);
        }
    }
    return 0;
}

void hang_watch_on_probe(const struct client *client, int64_t active_ns) {
    struct hang_watch *watch = client->hang_watch;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (active_ns <= 0 || active_ns > now_ns)
        active_ns = now_ns;
    if (active_ns > watch->active_ns)
        watch->active_ns = active_ns;
    if (--watch->probes_due == 0)
        timer_arm(watch->collector->event, &watch->timer, 0, on_timer, watch);
}

void hang_watch_join(struct client *client) {
    uint32_t timeout_ms = 0;
    uint64_t group = 0;
    char run[sizeof(((struct segment_header *)0)->run)];
    int fd = client->segment.fd;
    if (!READ_HEADER_FIELD(fd, hang_timeout_ms, timeout_ms) || timeout_ms < TIMEOUT_MIN_MS ||
        !READ_HEADER_FIELD(fd, hang_group, group) || !READ_HEADER_FIELD(fd, run, run) ||
        !READ_HEADER_FIELD(fd, pid, client->own_pid) ||
        !READ_HEADER_FIELD(fd, parent_pid, client->parent_pid))
        return;
    run[sizeof run - 1] = '\0';
    client->run = hash_string(run);
    struct hang_watch *watch;
    LIST_FOREACH (watch, &client->collector->hang_watches, link) {
        if (watch->user == client->user && watch->group == group && watch->timeout_ms == timeout_ms)
            break;
    }
    if (!watch) {
        watch = xmalloc(sizeof *watch);
        *watch = (struct hang_watch){.collector = client->collector,
                                     .user = client->user,
                                     .group = group,
                                     .timeout_ms = timeout_ms};
        LIST_INSERT_HEAD(&client->collector->hang_watches, watch, link);
        timer_arm(watch->collector->event, &watch->timer, timeout_ms * NS_PER_MS, on_timer, watch);
    }
    /* The start and the end of a process are signs of life too. */
    watch->active_ns = clock_ns(CLOCK_MONOTONIC);
    watch->member_count++;
    client->hang_watch = watch;
}

void hang_watch_on_end(const struct client *client) {
    if (!client->hang_watch)
        return;
    int64_t now_ns = client->hang_watch->active_ns = clock_ns(CLOCK_MONOTONIC);
    const struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (launches(other, client))
            other->hang_watch->active_ns = now_ns;
    }
}

void hang_watch_leave(struct client *client) {
    struct hang_watch *watch = client->hang_watch;
    if (!watch || --watch->member_count)
        return;
    LIST_REMOVE(watch, link);
    sd_event_source_disable_unref(watch->timer);
    free(watch);
}
