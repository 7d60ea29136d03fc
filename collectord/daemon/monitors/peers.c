#include "collectord/daemon/monitors/peers.h"

#include <errno.h>
#include <sys/wait.h>

#include "collectord/base/memory.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/clients/disconnect_order.h"
#include "collectord/daemon/monitors/early_exits.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/monitors/rank_dumps.h"
#include "collectord/daemon/tasks.h"
#include "shm/format/owner.h"

/* A script's exit follows the crash of its program, and the peers have not moved since. */
#define STILL_FRESH_NS (2 * NS_PER_SECOND)
/* A job may live with children that crash, and must not be stopped for each. */
#define CHILD_INTERVAL_NS (600 * NS_PER_SECOND)

/* A process's part in its job. Times are on CLOCK_MONOTONIC, and 0 means never. */
struct membership {
    bool is_child; /* it only inherited its rank */
    /* Of an older process that had the same rank, such as a script; 0: there was none. */
    uint64_t inherited_job;
    int32_t inherited_rank;
    bool has_reported_end;
    int64_t saved_ns; /* as a peer */
    int64_t peer_failed_ns;
};

extern const struct monitor peer_monitor;

static struct membership *membership_of(const struct client *client) {
    return MONITOR_STATE(client, peer_monitor, struct membership);
}

/* Behind a script, the process that has joined the job's library is the rank too. */
bool peers_is_child(const struct client *client) {
    return membership_of(client)->is_child &&
           !flags_show_rank_joined(client_header_read(client->segment.fd).flags);
}

/* Of two living processes with the same rank, the younger has inherited it. */
static void on_arrival(struct client *client) {
    struct membership *own = membership_of(client);
    own->is_child = client->header.flags & (SEGMENT_FLAG_FORKED | SEGMENT_FLAG_HELPER);
    struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (!client->header.may_have_peers || !client_is_in_job_of(other, client) ||
            other->header.rank != client->header.rank || other->pid == client->pid ||
            client_has_ended(other) || !segment_has_owner(other->segment.fd))
            continue;
        struct membership *old = membership_of(other);
        bool is_younger = other->header.started.monotonic_ns < client->header.started.monotonic_ns;
        struct membership *heir = is_younger ? own : old;
        if ((is_younger ? old : own)->is_child)
            continue;
        heir->is_child = true;
        heir->inherited_job = client->header.job;
        heir->inherited_rank = client->header.rank;
    }
}

bool peers_have_failed(const struct client *client) {
    return is_within(membership_of(client)->peer_failed_ns, CONSEQUENCE_WINDOW_NS);
}

int64_t peers_failure_age_ns(const struct client *client) {
    return clock_ns(CLOCK_MONOTONIC) - membership_of(client)->peer_failed_ns;
}

/* Not the children of fork, such as a data loader's workers. */
static bool stands_for_rank(const struct client *client) {
    return !client_has_ended(client) && (!client_is_forked(client) || !peers_is_child(client));
}

/* Then the end of `other` cannot follow from that of `client`. */
static bool died_before(const struct client *other, const struct client *client) {
    int64_t lead_ns = client->disconnected_ns - other->disconnected_ns;
    return client_has_ended(client) && other->disconnected_ns && lead_ns > 0 &&
           (lead_ns <= DISCONNECT_AGE_MAX_NS || !segment_has_owner(other->segment.fd));
}

static void save_peers(const struct client *client, bool is_at_fault) {
    bool is_of_child = peers_is_child(client);
    if (!client->header.may_have_peers || peers_have_failed(client) ||
        !(client->collector->config->saved_reasons >> REASON_PEER & 1))
        return;
    auto_free char *message =
        string_printf("%srank %d %s", is_of_child ? "a child of " : "", client->header.rank,
                      is_at_fault || is_of_child ? "failed" : "ended");
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    struct rank_dumps dumps = {0};
    struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        struct membership *peer = membership_of(other);
        if (!client_is_in_job_of(other, client) || other->header.rank == client->header.rank ||
            peer->has_reported_end || peers_have_failed(other) || died_before(other, client))
            continue;
        if (is_at_fault && !is_of_child)
            peer->peer_failed_ns = now_ns;
        if (client_has_ended(other) ||
            is_within(peer->saved_ns, is_of_child ? CHILD_INTERVAL_NS : STILL_FRESH_NS))
            continue;
        rank_dumps_add(&dumps, other);
        peer->saved_ns = now_ns;
    }
    rank_dumps_queue(&dumps, REASON_PEER, message, -1);
}

void peers_on_reported_end(struct client *client, int end) {
    membership_of(client)->has_reported_end = true;
    if (end & RANK_IS_HELD)
        tasks_add_evidence(client, true);
    early_exits_save(client, -1);
    /* Short of a crash, a child's end is its rank's business. */
    if (!(end & RANK_IS_TERMINATED) && ((end & RANK_IS_HELD) || !peers_is_child(client)))
        save_peers(client, end & RANK_IS_AT_FAULT);
}

bool peers_go_on(const struct client *client) {
    const struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (client_is_in_job_of(other, client) && stands_for_rank(other) &&
            !membership_of(other)->has_reported_end && !peers_have_failed(other) &&
            other->header.rank != client->header.rank)
            return true;
    }
    return false;
}

static void on_end(struct client *client) {
    int status = client->death.wait_status;
    if (death_is_ignored(&client->death) || membership_of(client)->has_reported_end ||
        status == 0 || (status < 0 && client_header_read(client->segment.fd).exited))
        return;
    if (status > 0 && WIFSIGNALED(status)) {
        if (WTERMSIG(status) == SIGKILL || signal_is_crash(WTERMSIG(status)))
            save_peers(client, true);
    } else if (!peers_is_child(client)) {
        save_peers(client, status > 0 && !exit_code_is_termination(WEXITSTATUS(status)));
    }
}

int peers_dump_job(const struct client *client, enum reason reason, const char *message,
                   int socket) {
    if (!client->header.job)
        return -ESRCH;
    struct rank_dumps dumps = {0};
    struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (!client_is_in_job_of(other, client) || client_has_ended(other))
            continue;
        rank_dumps_add(&dumps, other);
        early_exits_save(other, socket);
    }
    return rank_dumps_queue(&dumps, reason, message, socket);
}

/* Readers take a second process of one rank that is not marked as a child for a new launch. */
static void prepare_work(const struct client *client, struct work *work) {
    const struct membership *own = membership_of(client);
    work->is_child_of_rank =
        peers_is_child(client) || (own->is_child && own->inherited_job == client->header.job &&
                                   own->inherited_rank == client->header.rank);
    work->follows_failure = peers_have_failed(client);
}

const struct monitor peer_monitor = {
    .on_arrival = on_arrival,
    .on_end = on_end,
    .prepare_work = prepare_work,
};
