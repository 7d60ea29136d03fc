/* Accepts connections, and hands their messages on in the order that matters. */
#pragma once

#include <sys/socket.h>

#include "collectord/daemon/state.h"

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

/* Those that return false have the connection closed. None may free a client. */
struct connection_handlers {
    bool (*on_hello)(struct connection *connection, int segment_fd); /* takes it over; may be -1 */
    bool (*on_message)(struct connection *connection, const struct message *message);
    void (*on_close)(const struct connection *connection);
};

int connections_listen(struct collector *collector);

/* Acts now on what process `pid` has sent, or with -1 on what any has. It frees no client. */
void connections_drain(struct collector *collector, pid_t pid);
/* The same for what parents say of kills, which comes on connections that send no hello. */
void connections_drain_announcements(struct collector *collector);
void connections_done(struct collector *collector);
