#include "collectord/daemon/socket/messages.h"

#include <errno.h>

#include "collectord/daemon/accounts.h"
#include "collectord/daemon/clients/adoption.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/clients/exit_watch.h"
#include "collectord/daemon/clients/kills.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/monitors/peers.h"
#include "collectord/daemon/outputs/status.h"
#include "collectord/daemon/tasks.h"
#include "collectord/daemon/waiters.h"
#include "collectord/retention/scheduler.h"

/* The connection's own process, unless another user's now has that pid. */
static struct client *own_client(const struct connection *connection) {
    struct client *client =
        connection->said_hello ? client_find(connection->collector, connection->peer.pid) : NULL;
    return client && client->user == connection->user ? client : NULL;
}

static bool on_hello(struct connection *connection, int segment_fd) {
    if (segment_fd < 0)
        return own_client(connection);
    struct identity identity = {.uid = connection->peer.uid, .gid = connection->peer.gid};
    identity_add_peer_groups(&identity, connection->fd);
    return client_adopt(connection->collector, segment_fd, &identity, connection->peer.pid,
                        connection->fd) == 0;
}

/* The process has a job, rank or role other than it started with. */
static void follow_new_place(struct client *client) {
    const struct client_header now = client_header_read(client->segment.fd);
    if (!(now.flags & SEGMENT_FLAG_JOINED_TORCH))
        return;
    client_header_take_place(&client->header, &now);
    MONITORS_TELL(on_join, client);
}

static int on_dump(const struct connection *connection, pid_t pid, bool of_job) {
    struct client *client = pid > 0 ? client_find(connection->collector, pid) : NULL;
    /* Another user is not even told whether the process is a client. */
    if (!client || (client->user != connection->user && connection->peer.uid != 0))
        return -ESRCH;
    return of_job ? peers_dump_job(client, REASON_REQUEST, NULL, connection->fd)
                  : tasks_add_dump(client, REASON_REQUEST, NULL, connection->fd);
}

static int on_rank_ends(const struct connection *connection, int end) {
    struct client *client = client_find(connection->collector, connection->peer.pid);
    if (!client || client->user != connection->user)
        return -ESRCH;
    /* This comes on a new connection, so it may overtake MESSAGE_JOINED. */
    follow_new_place(client);
    if (!client->header.job)
        return -ESRCH;
    peers_on_reported_end(client, end);
    return waiters_add_rank(client, peers_go_on(client) ? RANKS_GO_ON : 0, connection->fd);
}

static int on_keepalive(struct connection *connection) {
    struct collector *collector = connection->collector;
    collector->keepalive_count += !connection->is_keepalive;
    connection->is_keepalive = true;
    return collector->state >= COLLECTOR_STOPPING ? -ESHUTDOWN : 0;
}

static bool on_message(struct connection *connection, const struct message *message) {
    struct client *client = own_client(connection);
    int result = 0;
    switch (message->type) {
    case MESSAGE_PENDING:
    case MESSAGE_HELD:
        if (client)
            tasks_add_evidence(client, message->type == MESSAGE_HELD);
        return client;
    case MESSAGE_JOINED:
        if (client)
            follow_new_place(client);
        return client;
    case MESSAGE_DUMP:
    case MESSAGE_DUMP_JOB:
        if ((result = on_dump(connection, message->value, message->type == MESSAGE_DUMP_JOB)) == 0)
            return true;
        break;
    case MESSAGE_RANK_ENDS:
        if ((result = on_rank_ends(connection, message->value)) == 0)
            return true;
        break;
    case MESSAGE_KEEPALIVE:
        result = on_keepalive(connection);
        break;
    case MESSAGE_STATUS:
        status_send(connection->collector, connection->peer.uid, connection->fd);
        return false;
    case MESSAGE_RESCAN:
        connection->user->awaited_round =
            retention_ask_for_reread(connection->collector->retention, connection->peer.uid);
        __attribute__((fallthrough));
    case MESSAGE_SYNC:
        if ((result = waiters_add(connection->collector, connection->user, connection->fd)) == 0)
            return true;
        break;
    case MESSAGE_REAPED:
        client = client_find(connection->collector, message->sender_pid);
        if (client && (connection->peer.uid == 0 || client->user == connection->user))
            exit_watch_on_reaped(client, message->value);
        return true;
    case MESSAGE_KILLS:
    case MESSAGE_KILLED:
        kills_note(&connection->user->kills, message);
        return true;
    case MESSAGE_PING:
        break;
    default:
        result = -EOPNOTSUPP;
    }
    return account_answer_now(connection->user, connection->fd,
                              (struct message){.value = result}) == 0;
}

static void on_close(const struct connection *connection) {
    struct client *client;
    LIST_FOREACH (client, &connection->collector->clients, link) {
        if (connection->said_hello && client->pid == connection->peer.pid &&
            !client_has_ended(client))
            exit_watch_on_disconnect(client);
    }
}

const struct connection_handlers message_handlers = {on_hello, on_message, on_close};
