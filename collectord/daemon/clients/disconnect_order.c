#include "collectord/daemon/clients/disconnect_order.h"

#include <sys/epoll.h>

#include "collectord/daemon/clients/clients.h"

void disconnect_order_watch(const struct collector *collector, int socket, pid_t pid) {
    struct epoll_event event = {.events = EPOLLRDHUP | EPOLLONESHOT, .data.fd = pid};
    epoll_ctl(collector->disconnect_order_fd, EPOLL_CTL_ADD, socket, &event);
}

void disconnect_order_collect(struct collector *collector) {
    struct epoll_event events[64];
    for (int count;
         (count = epoll_wait(collector->disconnect_order_fd, events, ARRAY_SIZE(events), 0)) > 0;)
        for (int i = 0; i < count; i++) {
            struct client *client = client_find(collector, events[i].data.fd);
            if (client)
                client->disconnected_ns = clock_ns(CLOCK_REALTIME);
        }
}
