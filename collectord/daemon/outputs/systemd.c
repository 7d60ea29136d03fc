#include "collectord/daemon/outputs/systemd.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/clients.h"
#include "collectord/daemon/discovery.h"

#define DEPOSIT_DELAY_NS (100 * NS_PER_MS)

/* A deposit's name is a number of ours: a name that a user chose could withdraw another's. */
struct deposit {
    int fd;
    uint32_t number;
};

struct manager {
    int socket_fd;
    struct deposit *inherited;
    size_t inherited_count;
    uint32_t last_number;
    sd_event_source *timer;
};

static void take_descriptor(struct manager *manager, int fd, const char *name) {
    if (manager->socket_fd < 0 && sd_is_socket_unix(fd, SOCK_SEQPACKET, 1, NULL, 0) > 0) {
        manager->socket_fd = fd;
    } else if (sd_is_socket(fd, AF_UNSPEC, 0, -1) > 0) {
        complain("ignoring a socket of %s; it needs one ListenSequentialPacket=", name);
        close(fd);
    } else {
        uint32_t number = (uint32_t)strtoul(name, NULL, 16);
        *array_push(manager->inherited, manager->inherited_count) = (struct deposit){fd, number};
        if (number > manager->last_number)
            manager->last_number = number;
    }
}

struct manager *manager_new(void) {
    auto_free char **names = NULL;
    int count = sd_listen_fds_with_names(true, &names);
    if (count <= 0 && !getenv("NOTIFY_SOCKET"))
        return NULL;
    struct manager *manager = xmalloc(sizeof *manager);
    *manager = (struct manager){.socket_fd = -1};
    for (int i = 0; i < count; i++) {
        take_descriptor(manager, SD_LISTEN_FDS_START + i, names[i]);
        free(names[i]);
    }
    return manager;
}

void manager_free(struct manager *manager) {
    if (!manager)
        return;
    sd_event_source_disable_unref(manager->timer);
    free(manager->inherited);
    free(manager);
}

int manager_take_socket(struct manager *manager) {
    return manager ? manager->socket_fd : -1;
}

static void withdraw(uint32_t number) {
    sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%x", number);
}

void manager_restore(struct collector *collector) {
    struct manager *manager = collector->manager;
    for (size_t i = 0; manager && i < manager->inherited_count; i++) {
        auto_close int fd = manager->inherited[i].fd;
        if (!client_of_segment(collector, fd))
            discover_segment(collector, fcntl(fd, F_DUPFD_CLOEXEC, 0));
        struct client *client = client_of_segment(collector, fd);
        if (client && !client->deposit)
            client->deposit = manager->inherited[i].number;
        else
            withdraw(manager->inherited[i].number);
    }
}

void manager_deposit_now(struct collector *collector) {
    struct manager *manager = collector->manager;
    if (!manager)
        return;
    manager->timer = sd_event_source_disable_unref(manager->timer);
    struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        if (client->deposit)
            continue;
        uint32_t number = manager->last_number = manager->last_number % UINT32_MAX + 1;
        auto_free char *state = string_printf("FDSTORE=1\nFDNAME=%x", number);
        if (sd_pid_notify_with_fds(0, false, state, &client->segment.fd, 1) > 0)
            client->deposit = number;
    }
}

static int on_deposit_due(sd_event_source *source, uint64_t now_us, void *collector) {
    (void)source;
    (void)now_us;
    manager_deposit_now(collector);
    return 0;
}

void manager_deposit_soon(struct collector *collector) {
    if (collector->manager && !collector->manager->timer)
        timer_arm(collector->event, &collector->manager->timer, DEPOSIT_DELAY_NS, on_deposit_due,
                  collector);
}

void manager_withdraw(const struct client *client) {
    if (client->collector->manager && client->deposit)
        withdraw(client->deposit);
}

void manager_notify(const struct manager *manager, const char *state) {
    if (manager)
        sd_notify(false, state);
}
