#include "collectord/daemon/socket/connections.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/base/untrusted_fd.h"
#include "collectord/daemon/accounts.h"
#include "collectord/daemon/clients/disconnect_order.h"

/* Bounds on one turn of the loop, so that a flood from one user cannot hold it. */
#define ACCEPTS_PER_TURN 16
#define ACCEPTS_PER_DRAIN 4096
#define MESSAGES_PER_TURN 64
/* Beyond its clients' own, for the `afterlog` command. */
#define SPARE_CONNECTIONS 16
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)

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

static void read_messages(struct connection *connection) {
    const struct connection_handlers *handlers = connection->collector->handlers;
    bool stays = true;
    for (int i = 0; stays && i < MESSAGES_PER_TURN; i++) {
        struct message message;
        int passed_fd;
        io_timeout_begin();
        int result = message_receive(connection->fd, &message, &passed_fd);
        io_timeout_end();
        if (result == 0 && message.type == MESSAGE_HELLO) {
            connection->said_hello = true;
            disconnect_order_watch(connection->collector, connection->fd, connection->peer.pid);
            stays = handlers->on_hello(connection, passed_fd);
            continue;
        }
        close_untrusted(passed_fd);
        if (result == -EAGAIN)
            return;
        if (result == -EBADMSG || passed_fd >= 0)
            account_count_refusal(connection->collector, connection->user, REFUSED_MESSAGE);
        stays = result == 0 && passed_fd < 0 && handlers->on_message(connection, &message);
    }
    if (stays)
        return;
    disconnect_order_collect(connection->collector);
    handlers->on_close(connection);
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
    /* Its hello from before an exec must come first, or the old program would seem the new. */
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

static void on_pause_over(void *context) {
    sd_event_source_set_enabled(((struct collector *)context)->listener_watch, SD_EVENT_ON);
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
    timer_cancel(&collector->accept_timer);
}
