#include "collectord/daemon/monitors/peers.h"

#include <errno.h>
#include <sys/wait.h>

#include "collectord/base/memory.h"
#include "collectord/daemon/disconnect_order.h"
#include "collectord/daemon/tasks.h"
#include "shm/format/owner.h"
#include "shm/job/launch.h"

/* A script's exit follows the crash of its program, and the peers have not moved since. */
#define STILL_FRESH_NS (2 * NS_PER_SECOND)
/* A job may live with children that crash, and must not be stopped for each. */
#define CHILD_INTERVAL_NS (600 * NS_PER_SECOND)

static bool is_same_job(const struct client *a, const struct client *b) {
    return a->user == b->user && a->membership.job == b->membership.job;
}

static struct membership membership_of(const struct client *client) {
    int fd = client->segment.fd;
    struct launch launch = {0};
    struct clock_anchor started = {0};
    int32_t rank = -1;
    char name[sizeof(((struct segment_header *)0)->job)] = "";
    if (!READ_HEADER_FIELD(fd, launch, launch) || !READ_HEADER_FIELD(fd, rank, rank) ||
        !READ_HEADER_FIELD(fd, started, started) || !READ_HEADER_FIELD(fd, job, name))
        return (struct membership){.rank = -1};
    name[sizeof name - 1] = '\0';
    launch.key = launch.key ? launch.key : launch_key_of_name(name);
    return (struct membership){.job = launch.key,
                               .rank = rank,
                               .may_have_peers = may_have_peers(&launch, rank),
                               .is_child =
                                   client->flags & (SEGMENT_FLAG_FORKED | SEGMENT_FLAG_HELPER),
                               .started_ns = started.monotonic_ns};
}

void peers_admit(struct client *client) {
    struct membership *new = &client->membership;
    *new = membership_of(client);
    struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        struct membership *old = &other->membership;
        if (!new->may_have_peers || !is_same_job(other, client) || old->rank != new->rank ||
            other->pid == client->pid || other->ended || !segment_has_owner(other->segment.fd))
            continue;
        if (old->started_ns < new->started_ns)
            new->is_child |= !old->is_child;
        else
            old->is_child |= !new->is_child;
    }
}

bool peers_have_failed(const struct client *client) {
    return is_within(client->membership.peer_failed_ns, CONSEQUENCE_WINDOW_NS);
}

/* Not the children of fork, such as a data loader's workers. */
static bool stands_for_rank(const struct client *client) {
    return !client->ended && !client->only_forked;
}

/* Its end cannot follow from this one. */
static bool died_before(const struct client *other, const struct client *client) {
    int64_t lead_ns = client->disconnected_ns - other->disconnected_ns;
    return client->ended && other->disconnected_ns && lead_ns > 0 &&
           (lead_ns <= DISCONNECT_AGE_MAX_NS || !segment_has_owner(other->segment.fd));
}

static void save_peers(const struct client *client, bool is_at_fault) {
    const struct membership *failed = &client->membership;
    if (!failed->may_have_peers || peers_have_failed(client) ||
        !(client->collector->config->saved_reasons >> REASON_PEER & 1))
        return;
    auto_free char *message =
        string_printf("%srank %d %s", failed->is_child ? "a child of " : "", failed->rank,
                      is_at_fault || failed->is_child ? "failed" : "ended");
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        struct membership *peer = &other->membership;
        if (!is_same_job(other, client) || peer->rank == failed->rank || peer->has_reported_end ||
            peers_have_failed(other) || died_before(other, client))
            continue;
        if (is_at_fault && !failed->is_child)
            peer->peer_failed_ns = now_ns;
        if (stands_for_rank(other) &&
            !is_within(peer->saved_ns, failed->is_child ? CHILD_INTERVAL_NS : STILL_FRESH_NS) &&
            tasks_add_dump(other, REASON_PEER, message, -1) == 0)
            peer->saved_ns = now_ns;
    }
}

void peers_on_reported_end(struct client *client, int end) {
    client->membership.has_reported_end = true;
    if (end & RANK_IS_HELD)
        tasks_add_evidence(client, true);
    /* Short of a crash, a child's end is its rank's business. */
    if (!(end & RANK_IS_TERMINATED) && ((end & RANK_IS_HELD) || !client->membership.is_child))
        save_peers(client, end & RANK_IS_AT_FAULT);
}

bool peers_go_on(const struct client *client) {
    const struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (is_same_job(other, client) && stands_for_rank(other) &&
            !other->membership.has_reported_end && !peers_have_failed(other) &&
            other->membership.rank != client->membership.rank)
            return true;
    }
    return false;
}

void peers_on_death(struct client *client) {
    int status = client->death.wait_status;
    uint32_t exited = 0;
    if (client->death.replaced || client->membership.has_reported_end || status == 0 ||
        (status < 0 && READ_HEADER_FIELD(client->segment.fd, exited, exited) && exited))
        return;
    if (status > 0 && WIFSIGNALED(status)) {
        if (WTERMSIG(status) == SIGKILL || signal_is_crash(WTERMSIG(status)))
            save_peers(client, true);
    } else if (!client->membership.is_child) {
        save_peers(client, status > 0 && !exit_code_is_termination(WEXITSTATUS(status)));
    }
}

int peers_dump_job(const struct client *client, enum reason reason, const char *message,
                   int socket) {
    int result = client->membership.job ? 0 : -ESRCH;
    struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (result == 0 && is_same_job(other, client) && stands_for_rank(other))
            result = tasks_add_dump(other, reason, message, socket);
    }
    return result;
}
