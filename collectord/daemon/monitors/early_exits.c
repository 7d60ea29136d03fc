#include "collectord/daemon/monitors/early_exits.h"

#include <signal.h>

#include "collectord/base/files.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/clients/kills.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/monitors/peers.h"
#include "collectord/daemon/tasks.h"

/* Twice the time that Gloo waits for a peer by default. */
#define HOLD_NS (3600 * NS_PER_SECOND)
/* A rank that exits this soon after a failure was already on its way, and is too quick to copy. */
#define EXITING_NS (250 * NS_PER_MS)
/* For each user. Each rank counts as at least the least, which bounds their descriptors too. */
#define HELD_SIZE_MAX ((uint64_t)256 << 20)
#define HELD_SIZE_LEAST ((uint64_t)1 << 20)

struct held_exit {
    uint64_t size;                 /* 0: the client is not held */
    int64_t deadline_ns;           /* on CLOCK_MONOTONIC */
    const struct client *launcher; /* NULL if that is no client, or has ended */
};

struct held_exits {
    bool needs_review;
    struct timer timer;
};

extern const struct monitor early_exit_monitor;

static struct held_exit *held_of(const struct client *client) {
    return MONITOR_STATE(client, early_exit_monitor, struct held_exit);
}

static struct held_exits *exits_of(const struct collector *collector) {
    return MONITOR_STATE(collector, early_exit_monitor, struct held_exits);
}

static uint64_t *held_size(const struct account *user) {
    return MONITOR_STATE(user, early_exit_monitor, uint64_t);
}

static void stop_holding(struct client *client) {
    *held_size(client->user) -= held_of(client)->size;
    *held_of(client) = (struct held_exit){0};
}

static bool is_other_rank(const struct client *other, const struct client *rank) {
    return client_is_in_job_of(other, rank) && other->header.rank != rank->header.rank &&
           !peers_is_child(other);
}

void early_exits_save(const struct client *troubled, int socket) {
    struct client *client;
    LIST_FOREACH (client, &troubled->collector->clients, link) {
        if (!held_of(client)->size ||
            !(held_of(client)->launcher == troubled || is_other_rank(troubled, client)))
            continue;
        stop_holding(client);
        client->death.kind = DEATH_MISSED;
        tasks_add_held_end(client, socket);
    }
}

/* The nearest ancestor that is no part of the rank, such as torchrun. */
static const struct client *find_launcher(const struct client *rank) {
    const struct client_header *header = &rank->header;
    for (size_t i = 0; i < ARRAY_SIZE(header->ancestors); i++) {
        const struct client *other;
        LIST_FOREACH (other, &rank->collector->clients, link) {
            if (other->user == rank->user && other->header.pid == header->ancestors[i] &&
                other->header.pid_namespace == header->pid_namespace && !client_has_ended(other) &&
                other->header.job != header->job)
                return other;
        }
    }
    return NULL;
}

/* A handler for SIGTERM may write a checkpoint and exit with code 0. */
static bool was_told_to_end(const struct client *client) {
    return kills_has(client->user->kills, MESSAGE_KILLS, client->header.ancestors[0],
                     client->header.pid);
}

static void hold_exit(struct client *client) {
    uint64_t size = allocated_size(client->segment.fd);
    size = size > HELD_SIZE_LEAST ? size : HELD_SIZE_LEAST;
    /* The first to leave matters most, so a later one does not push it out. */
    if (*held_size(client->user) + size > HELD_SIZE_MAX)
        return;
    *held_size(client->user) += size;
    *held_of(client) =
        (struct held_exit){size, clock_ns(CLOCK_MONOTONIC) + HOLD_NS, find_launcher(client)};
}

/* Its peers may fail as soon as its sockets close, which is before we see its end. */
static void on_clean_exit(struct client *client, const struct client_header *header) {
    if (client->death.kind != DEATH_PLAIN || !header->may_have_peers ||
        !(header->flags & SEGMENT_FLAG_JOINED_TORCH) || was_told_to_end(client))
        return;
    if (!peers_have_failed(client))
        hold_exit(client);
    else if (header->ended_ns > 0 && clock_ns(CLOCK_REALTIME) - header->ended_ns + EXITING_NS >
                                         peers_failure_age_ns(client))
        client->death.kind = DEATH_MISSED;
}

/* As at Ctrl-C. A helper's exit code does count, since a launcher may be a helper. */
static bool is_harmless(const struct death *death, const struct client_header *header) {
    int status = death->wait_status;
    return death->kind == DEATH_EXEC || status == SIGINT || status == SIGPIPE ||
           (status < 0 && !header->exited && death_is_ignored(death));
}

static void on_end(struct client *client) {
    int status = client->death.wait_status;
    const struct client_header header = client_header_read(client->segment.fd);
    if (status == 0 || (status < 0 && header.exited && header.exit_code == 0))
        on_clean_exit(client, &header);
    else if (!is_harmless(&client->death, &header))
        early_exits_save(client, -1);
    if (!*held_size(client->user))
        return;
    exits_of(client->collector)->needs_review = true;
    const struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (held_of(other)->launcher == client)
            held_of(other)->launcher = NULL;
    }
}

/* Once all ranks have ended well, what their launcher does next is its own business. */
static bool job_goes_on(const struct client *rank) {
    int32_t ended_count = 0;
    const struct client *other;
    LIST_FOREACH (other, &rank->collector->clients, link) {
        if (!client_has_ended(other) && is_other_rank(other, rank))
            return true;
        ended_count += client_is_in_job_of(other, rank) && held_of(other)->size;
    }
    return held_of(rank)->launcher && ended_count < client_launch(rank).size;
}

static void on_timer(void *exits) {
    ((struct held_exits *)exits)->needs_review = true;
}

static void on_turn(struct collector *collector) {
    struct held_exits *exits = exits_of(collector);
    if (!exits->needs_review)
        return;
    exits->needs_review = false;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t wake_ns = INT64_MAX;
    /* First for all, since each counts the others. */
    struct client *each;
    LIST_FOREACH (each, &collector->clients, link) {
        if (held_of(each)->size && !job_goes_on(each))
            held_of(each)->deadline_ns = now_ns;
    }
    for (bool has_freed = true; has_freed;) {
        has_freed = false;
        LIST_FOREACH (each, &collector->clients, link) {
            const struct held_exit *held = held_of(each);
            if (held->size && held->deadline_ns > now_ns && held->deadline_ns < wake_ns)
                wake_ns = held->deadline_ns;
            if (!held->size || held->deadline_ns > now_ns)
                continue;
            stop_holding(each);
            client_free_if_done(each); /* which may free others */
            has_freed = true;
            break;
        }
    }
    if (wake_ns == INT64_MAX)
        timer_cancel(&exits->timer);
    else
        timer_arm(collector->event, &exits->timer, wake_ns - now_ns, on_timer, exits);
}

static enum hold hold(const struct client *client) {
    return held_of(client)->size ? HOLD_CLIENT : HOLD_NONE;
}

static void done(struct collector *collector) {
    timer_cancel(&exits_of(collector)->timer);
}

const struct monitor early_exit_monitor = {
    .on_turn = on_turn,
    .done = done,
    .on_end = on_end,
    .hold = hold,
    .on_release = stop_holding,
};
