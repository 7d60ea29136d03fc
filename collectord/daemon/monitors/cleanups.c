/*
 * Ends that are part of a healthy job, though no parent has asked for them: the scheduler's of what
 * a script has left running, and Slurm's of a step whose srun the batch script has ended.
 */
#include <signal.h>

#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/clients/kills.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/monitors/peers.h"
#include "collectord/daemon/socket/connections.h"

#define FINISHED_KEPT 256

/* A user's last ranks that have exited with code 0. Their helpers may arrive only afterwards. */
struct finished_ranks {
    struct {
        uint64_t job; /* 0: unused */
        int32_t rank;
    } items[FINISHED_KEPT];
    size_t count;
};

extern const struct monitor cleanup_monitor;

static struct finished_ranks *finished_of(const struct account *user) {
    return MONITOR_STATE(user, cleanup_monitor, struct finished_ranks);
}

/* FINISHED_KEPT if its rank is not among them. */
static size_t find_finished(const struct client *client) {
    const struct finished_ranks *finished = finished_of(client->user);
    size_t i = 0;
    while (i < FINISHED_KEPT && (finished->items[i].job != client->header.job ||
                                 finished->items[i].rank != client->header.rank))
        i++;
    return i;
}

static bool is_rank(const struct client *client) {
    return client->header.job && client->header.rank >= 0 && !peers_is_child(client);
}

/* A launcher may use a job's name again. */
static void on_arrival(struct client *client) {
    size_t index = is_rank(client) ? find_finished(client) : FINISHED_KEPT;
    if (index < FINISHED_KEPT)
        finished_of(client->user)->items[index].job = 0;
}

static bool has_exited_well(const struct client *client) {
    const struct client_header header = client_header_read(client->segment.fd);
    return header.exited && header.exit_code == 0;
}

static void on_end(struct client *client) {
    if (!is_rank(client) || !has_exited_well(client) || find_finished(client) < FINISHED_KEPT)
        return;
    struct finished_ranks *finished = finished_of(client->user);
    size_t index = finished->count++ % FINISHED_KEPT;
    finished->items[index].job = client->header.job;
    finished->items[index].rank = client->header.rank;
}

static bool is_left_behind(const struct client *client) {
    if (!client->header.job ||
        !(client_header_read(client->segment.fd).flags & SEGMENT_FLAG_HELPER))
        return false;
    /* The loop may have yet to come to the rank's end. */
    bool has_finished = find_finished(client) < FINISHED_KEPT;
    const struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (!client_is_in_job_of(other, client) || other->header.rank != client->header.rank ||
            client_has_ended(other) || !is_rank(other))
            continue;
        if (!has_exited_well(other))
            return false;
        has_finished = true;
    }
    return has_finished;
}

/* Not by timeout(1), which ends a step because it hangs. */
static bool is_ended_by_script(const struct client *srun) {
    pid_t parent = srun->header.ancestors[0];
    if (!kills_has(srun->user->kills, MESSAGE_KILLS, parent, srun->header.pid))
        return false;
    const struct client *script;
    LIST_FOREACH (script, &srun->collector->clients, link) {
        if (client_is_in_job_of(script, srun) && script->header.pid == parent &&
            !client_has_ended(script))
            return is_rank(script);
    }
    return find_finished(srun) < FINISHED_KEPT;
}

/* srun answers SIGTERM by having its tasks killed, and waits for that. */
static bool is_task_of_ended_step(const struct client *client) {
    const struct launch step = client_launch(client);
    if (strcmp(step.launcher, "slurm") != 0 ||
        flags_show_rank_joined(client_header_read(client->segment.fd).flags))
        return false;
    connections_drain_announcements(client->collector);
    const struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (other->user == client->user && other->header.job != client->header.job &&
            !client_has_ended(other) && client_runs(other, "srun") &&
            strcmp(client_launch(other).allocation, step.allocation) == 0 &&
            is_ended_by_script(other))
            return true;
    }
    return false;
}

static void explain_death(struct client *client) {
    struct death *death = &client->death;
    if (!death->oom && (death->wait_status == SIGKILL || death->wait_status < 0) &&
        !client_header_read(client->segment.fd).exited &&
        (is_left_behind(client) || is_task_of_ended_step(client)))
        death->kind = DEATH_IGNORED;
}

static void prepare_work(const struct client *client, struct work *work) {
    work->is_left_behind = is_left_behind(client);
}

const struct monitor cleanup_monitor = {
    .on_arrival = on_arrival,
    .explain_death = explain_death,
    .on_end = on_end,
    .prepare_work = prepare_work,
};
