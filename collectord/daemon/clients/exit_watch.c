#include "collectord/daemon/clients/exit_watch.h"

#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/proc.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/clients/disconnect_order.h"
#include "collectord/daemon/clients/kills.h"
#include "collectord/daemon/clients/process_end.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/socket/connections.h"
#include "collectord/daemon/tasks.h"
#include "shm/format/owner.h"

/* The wait between polls doubles from 1 ms to a second. With a pidfd it ends there; without one it
 * goes on. */
#define POLL_DOUBLINGS 10
/* For a preloaded parent to say how the child that it has just reaped ended. */
#define PARENT_TIMEOUT_NS (100 * NS_PER_MS)

/* Only a process that is still in /proc can show whether it has called exec. */
static bool look_at_process(struct client *client, struct proc_stat *stat) {
    if (!proc_stat_read(client->pid, stat) || stat->start_ticks != client->start_ticks)
        return false;
    client->death.never_replaced |= stat->exiting && stat->only_forked;
    if (client_is_forked(client) && !stat->only_forked)
        client_enter(client, CLIENT_REPLACED);
    return true;
}

/* Whether its parent has said so of this very child, or a further ancestor of its process group. */
static bool parent_has_said(const struct client *client, const struct client_header *header,
                            enum message_type type) {
    connections_drain_announcements(client->collector);
    const struct kills *kills = client->user->kills;
    bool has_said =
        header->is_readable && kills_has(kills, type, header->ancestors[0], header->pid);
    for (size_t i = 1; i < ARRAY_SIZE(header->ancestors) && header->ancestors[i]; i++)
        has_said |= kills_has(kills, type, header->ancestors[i], 0);
    return has_said;
}

/* By the process's own word, or as a helper that its parent has ended. */
static bool is_end_ignored(const struct client *client, const struct client_header *header) {
    if (header->flags & SEGMENT_FLAG_IGNORE_END)
        return true;
    int signal = WTERMSIG(client->death.wait_status);
    return (header->flags & SEGMENT_FLAG_HELPER) && !client->death.oom &&
           (signal == SIGKILL || signal == SIGTERM || signal == SIGQUIT) &&
           parent_has_said(client, header, MESSAGE_KILLS);
}

static int64_t realtime_of_end(struct client *client) {
    disconnect_order_collect(client->collector);
    int64_t now_ns = clock_ns(CLOCK_REALTIME);
    if (now_ns - client->disconnected_ns > DISCONNECT_AGE_MAX_NS)
        client->disconnected_ns = client->vanished_ns
                                      ? now_ns - (clock_ns(CLOCK_MONOTONIC) - client->vanished_ns)
                                      : now_ns;
    return client->disconnected_ns;
}

static void explain_death(struct client *client) {
    struct death *death = &client->death;
    const struct client_header header = client_header_read(client->segment.fd);
    if (death->wait_status < 0 && header.fatal_signal)
        death->wait_status = header.fatal_signal;
    if (death->wait_status < 0 && !header.exited &&
        parent_has_said(client, &header, MESSAGE_KILLED))
        death->wait_status = SIGKILL;
    MONITORS_TELL(explain_death, client);
    if (is_end_ignored(client, &header))
        death->kind = DEATH_IGNORED;
}

static void end(struct client *client, enum death_kind kind, int wait_status) {
    struct death *death = &client->death;
    death->kind = kind;
    death->wait_status = wait_status;
    death->realtime_ns = client->pid ? realtime_of_end(client) : 0;
    if (kind == DEATH_PLAIN)
        explain_death(client);
    if (death->realtime_ns && death->wait_status != 0)
        death_note(death, client->segment.fd);
    client_enter(client, CLIENT_ENDED);
    tasks_add_final(client);
}

static void on_poll(void *context);

static bool waits_for_parent(struct client *client) {
    const struct client_header header = client_header_read(client->segment.fd);
    if (!client->pid || header.exited || header.fatal_signal)
        return false;
    client_enter(client, CLIENT_VANISHED);
    int64_t left_ns = client->vanished_ns + PARENT_TIMEOUT_NS - clock_ns(CLOCK_MONOTONIC);
    if (left_ns <= 0)
        return false;
    client->exit_watch = sd_event_source_disable_unref(client->exit_watch);
    timer_arm(client->collector->event, &client->poll_timer, left_ns, on_poll, client);
    return true;
}

/* False if the process is gone. The client then ends: now, or if `may_wait`, perhaps shortly. */
static bool client_check(struct client *client, bool may_wait) {
    if (client_has_ended(client))
        return false;
    bool ended = pidfd_has_ended(client->pidfd);
    if (!ended && segment_has_owner(client->segment.fd))
        return true;
    /* What it became by exec may have said hello, and then the death is that program's. */
    connections_drain(client->collector, client->pid);

    struct proc_stat stat;
    bool exists = look_at_process(client, &stat) && !ended;
    bool replaced = client->state == CLIENT_REPLACED || (exists && !stat.exiting);
    if (!replaced && !ended && (client->pidfd >= 0 || (exists && !stat.zombie)))
        return true;
    int wait_status =
        replaced ? -1 : death_wait_status(client->pidfd, client->pid, client->start_ticks);
    if (!replaced && wait_status < 0 && client->reaped_status)
        wait_status = client->reaped_status;
    if (replaced || wait_status >= 0 || !may_wait || !waits_for_parent(client))
        end(client, replaced ? DEATH_EXEC : DEATH_PLAIN, wait_status);
    return false;
}

void exit_watch_check(struct client *client) {
    client_check(client, false);
}

void exit_watch_on_reaped(struct client *client, int wait_status) {
    client->reaped_status = wait_status & UINT16_MAX;
    timer_arm(client->collector->event, &client->poll_timer, 0, on_poll, client);
}

void exit_watch_catch_up(struct collector *collector) {
    connections_drain(collector, -1);
    MONITORS_TELL(catch_up, collector);
    struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        client_check(client, false);
    }
}

static int on_exit_of_process(sd_event_source *source, int fd, uint32_t events, void *client) {
    (void)source;
    (void)fd;
    (void)events;
    client_check(client, true);
    return 0;
}

static void on_poll(void *context) {
    struct client *client = context;
    if (!client_check(client, true) || (client->polls == POLL_DOUBLINGS && client->pidfd >= 0))
        return;
    timer_arm(client->collector->event, &client->poll_timer, NS_PER_MS << client->polls, on_poll,
              client);
    client->polls += client->polls < POLL_DOUBLINGS;
}

void exit_watch_on_disconnect(struct client *client) {
    struct proc_stat stat;
    look_at_process(client, &stat);
    client->polls = 0;
    timer_arm(client->collector->event, &client->poll_timer, 0, on_poll, client);
}

void exit_watch_start(struct client *client, int socket) {
    struct collector *collector = client->collector;
    client->pidfd = pidfd_for(socket, client->pid);
    if (client->pidfd >= 0 && sd_event_add_io(collector->event, &client->exit_watch, client->pidfd,
                                              EPOLLIN, on_exit_of_process, client) < 0)
        close_fd(&client->pidfd);

    struct client *earlier = client->pid ? client_find(collector, client->pid) : NULL;
    if (earlier && earlier->user == client->user && !segment_has_owner(earlier->segment.fd) &&
        pidfd_may_be_same(earlier->pidfd, client->pidfd))
        client_enter(earlier, CLIENT_REPLACED);
    if (socket < 0)
        exit_watch_on_disconnect(client);
}
