#include "collectord/daemon/connections.h"

#include <errno.h>
#include <sys/socket.h>

#include "collectord/base/memory.h"
#include "collectord/base/untrusted_fd.h"
#include "collectord/daemon/accounts.h"
#include "collectord/daemon/clients.h"
#include "collectord/daemon/disconnect_order.h"
#include "collectord/daemon/kills.h"
#include "collectord/daemon/monitors/peers.h"
#include "collectord/daemon/outputs/status.h"
#include "collectord/daemon/tasks.h"
#include "collectord/daemon/waiters.h"
#include "collectord/retention/scheduler.h"

/* Bounds on one turn of the loop, so that a flood from one user cannot hold it. */
#define ACCEPTS_PER_TURN 16
#define ACCEPTS_PER_DRAIN 4096
#define MESSAGES_PER_TURN 64
/* Beyond its clients' own, for the `afterlog` command. */
#define SPARE_CONNECTIONS 16
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)

struct connection {
    LIST_ENTRY(connection) link;
    struct collector *collector;
    struct account *user;
    int fd;
    sd_event_source *watch;
    struct ucred peer;
    bool said_hello;
    bool is_keepalive;
};

/* The connection's own process, unless another user's now has that pid. */
static struct client *own_client(const struct connection *connection) {
    struct client *client =
        connection->said_hello ? client_find(connection->collector, connection->peer.pid) : NULL;
    return client && client->user == connection->user ? client : NULL;
}

static void connection_free(struct connection *connection) {
    LIST_REMOVE(connection, link);
    connection->user->connection_count--;
    connection->collector->keepalive_count -= connection->is_keepalive;
    sd_event_source_disable_unref(connection->watch);
    io_timeout_begin();
    close(connection->fd);
    io_timeout_end();
    free(connection);
}

static bool on_hello(struct connection *connection, int segment_fd) {
    connection->said_hello = true;
    disconnect_order_watch(connection->collector, connection->fd, connection->peer.pid);
    if (segment_fd < 0)
        return own_client(connection);
    struct identity identity = {.uid = connection->peer.uid, .gid = connection->peer.gid};
    identity_add_peer_groups(&identity, connection->fd);
    return client_adopt(connection->collector, segment_fd, &identity, connection->peer.pid,
                        connection->fd) == 0;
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
    if (!client || client->user != connection->user || !client->membership.job)
        return -ESRCH;
    peers_on_reported_end(client, end);
    return waiters_add_rank(client, peers_go_on(client) ? RANKS_GO_ON : 0, connection->fd);
}

static int on_keepalive(struct connection *connection) {
    struct collector *collector = connection->collector;
    collector->keepalive_count += !connection->is_keepalive;
    connection->is_keepalive = true;
    return collector->stopping ? -ESHUTDOWN : 0;
}

/* Returns false if the connection is to be closed. */
static bool on_message(struct connection *connection, const struct message *message) {
    struct client *client = own_client(connection);
    int result = 0;
    switch (message->type) {
    case MESSAGE_PENDING:
    case MESSAGE_HELD:
        if (client)
            tasks_add_evidence(client, message->type == MESSAGE_HELD);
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

static void read_messages(struct connection *connection) {
    bool stays = true;
    for (int i = 0; stays && i < MESSAGES_PER_TURN; i++) {
        struct message message;
        int passed_fd;
        io_timeout_begin();
        int result = message_receive(connection->fd, &message, &passed_fd);
        io_timeout_end();
        if (result == 0 && message.type == MESSAGE_HELLO) {
            stays = on_hello(connection, passed_fd);
            continue;
        }
        close_untrusted(passed_fd);
        if (result == -EAGAIN)
            return;
        if (result == -EBADMSG || passed_fd >= 0)
            account_count_refusal(connection->collector, connection->user, REFUSED_MESSAGE);
        stays = result == 0 && passed_fd < 0 && on_message(connection, &message);
    }
    if (stays)
        return;
    disconnect_order_collect(connection->collector);
    struct client *client;
    LIST_FOREACH (client, &connection->collector->clients, link) {
        if (connection->said_hello && client->pid == connection->peer.pid && !client->ended)
            client_lost_connection(client);
    }
    connection_free(connection);
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *connection) {
    (void)source;
    (void)fd;
    (void)events;
    read_messages(connection);
    return 0;
}

static void read_messages_of(struct collector *collector, pid_t pid) {
    FOREACH_SAFE(connection, LIST_FIRST(&collector->connections), LIST_NEXT) {
        if (pid < 0 || connection->peer.pid == pid)
            read_messages(connection);
    }
}

static void admit(struct collector *collector, int fd) {
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    /* The hello of what it was before an exec must come first, or that would seem the successor. */
    if (peer.pid > 0)
        read_messages_of(collector, peer.pid);
    struct account *user = account_get(collector, peer.uid);
    struct connection *connection = xmalloc(sizeof *connection);
    *connection = (struct connection){.collector = collector, .user = user, .fd = fd, .peer = peer};
    LIST_INSERT_HEAD(&collector->connections, connection, link);
    bool is_served =
        peer.uid == geteuid() || (geteuid() == 0 && peer.uid != (uid_t)-1) || peer.uid == 0;
    if (user->connection_count++ >= collector->clients_per_user + SPARE_CONNECTIONS || !is_served ||
        sd_event_add_io(collector->event, &connection->watch, fd, EPOLLIN, on_readable,
                        connection) < 0) {
        account_count_refusal(collector, user, REFUSED_CLIENT);
        connection_free(connection);
        return;
    }
    read_messages(connection);
}

static int on_pause_over(sd_event_source *source, uint64_t now_us, void *context) {
    (void)source;
    (void)now_us;
    return sd_event_source_set_enabled(((struct collector *)context)->listener_watch, SD_EVENT_ON);
}

static void accept_up_to(struct collector *collector, int count) {
    for (int fd; count > 0; count--) {
        if ((fd = accept4(collector->listener.socket_fd, NULL, NULL,
                          SOCK_NONBLOCK | SOCK_CLOEXEC)) < 0)
            break;
        admit(collector, fd);
    }
    if (count > 0 && (errno == EMFILE || errno == ENFILE)) {
        sd_event_source_set_enabled(collector->listener_watch, SD_EVENT_OFF);
        timer_arm(collector->event, &collector->accept_timer, ACCEPT_PAUSE_NS, on_pause_over,
                  collector);
    }
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *collector) {
    (void)source;
    (void)fd;
    (void)events;
    accept_up_to(collector, ACCEPTS_PER_TURN);
    return 0;
}

int connections_listen(struct collector *collector) {
    return sd_event_add_io(collector->event, &collector->listener_watch,
                           collector->listener.socket_fd, EPOLLIN, on_connection, collector);
}

void connections_drain(struct collector *collector, pid_t pid) {
    read_messages_of(collector, pid);
    accept_up_to(collector, ACCEPTS_PER_DRAIN);
}

void connections_drain_announcements(struct collector *collector) {
    FOREACH_SAFE(connection, LIST_FIRST(&collector->connections), LIST_NEXT) {
        if (!connection->said_hello)
            read_messages(connection);
    }
    accept_up_to(collector, ACCEPTS_PER_DRAIN);
}

void connections_done(struct collector *collector) {
    FOREACH_SAFE(connection, LIST_FIRST(&collector->connections), LIST_NEXT) {
        connection_free(connection);
    }
    collector->listener_watch = sd_event_source_disable_unref(collector->listener_watch);
    collector->accept_timer = sd_event_source_disable_unref(collector->accept_timer);
}
