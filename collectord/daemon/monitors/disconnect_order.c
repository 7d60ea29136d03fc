#include "collectord/daemon/monitors/disconnect_order.h"

#include <sys/epoll.h>

#include "collectord/daemon/clients.h"

void hang_ups_watch(const struct collector *collector, int socket, pid_t pid) {
    struct epoll_event event = {.events = EPOLLRDHUP | EPOLLONESHOT, .data.fd = pid};
    epoll_ctl(collector->hang_ups_fd, EPOLL_CTL_ADD, socket, &event);
}

void hang_ups_collect(struct collector *collector) {
    struct epoll_event events[64];
    for (int count;
         (count = epoll_wait(collector->hang_ups_fd, events, ARRAY_SIZE(events), 0)) > 0;)
        for (int i = 0; i < count; i++) {
            struct client *client = client_find(collector, events[i].data.fd);
            if (client)
                client->hung_up_ns = clock_ns(CLOCK_REALTIME);
        }
}
