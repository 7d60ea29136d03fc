#include "collectord/daemon/outputs/systemd.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/clients/adoption.h"
#include "collectord/daemon/clients/discovery.h"
#include "collectord/daemon/monitors/monitors.h"

/* So that a short process costs the manager nothing. */
#define FDSTORE_DELAY_NS (100 * NS_PER_MS)

/* Its name is a number of ours: a name that a user chose could withdraw another's descriptor. */
struct stored_fd {
    int fd;
    uint32_t number;
};

struct systemd {
    int socket_fd;
    struct stored_fd *inherited;
    size_t inherited_count;
    uint32_t last_number;
    struct timer timer;
};

extern const struct monitor fdstore_monitor;

/* 0 until its segment is in the manager's store. */
static uint32_t *number_of(const struct client *client) {
    return MONITOR_STATE(client, fdstore_monitor, uint32_t);
}

static void take_descriptor(struct systemd *systemd, int fd, const char *name) {
    if (systemd->socket_fd < 0 && sd_is_socket_unix(fd, SOCK_SEQPACKET, 1, NULL, 0) > 0) {
        systemd->socket_fd = fd;
    } else if (sd_is_socket(fd, AF_UNSPEC, 0, -1) > 0) {
        complain("ignoring a socket of %s; it needs one ListenSequentialPacket=", name);
        close(fd);
    } else {
        uint32_t number = (uint32_t)strtoul(name, NULL, 16);
        *array_push(systemd->inherited, systemd->inherited_count) = (struct stored_fd){fd, number};
        if (number > systemd->last_number)
            systemd->last_number = number;
    }
}

struct systemd *systemd_new(void) {
    auto_free char **names = NULL;
    int count = sd_listen_fds_with_names(true, &names);
    if (count <= 0 && !getenv("NOTIFY_SOCKET"))
        return NULL;
    struct systemd *systemd = xmalloc(sizeof *systemd);
    *systemd = (struct systemd){.socket_fd = -1};
    for (int i = 0; i < count; i++) {
        take_descriptor(systemd, SD_LISTEN_FDS_START + i, names[i]);
        free(names[i]);
    }
    return systemd;
}

void systemd_free(struct systemd *systemd) {
    if (!systemd)
        return;
    timer_cancel(&systemd->timer);
    free(systemd->inherited);
    free(systemd);
}

int systemd_take_socket(struct systemd *systemd) {
    return systemd ? systemd->socket_fd : -1;
}

static void withdraw(uint32_t number) {
    sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%x", number);
}

void fdstore_restore(struct collector *collector) {
    struct systemd *systemd = collector->systemd;
    for (size_t i = 0; systemd && i < systemd->inherited_count; i++) {
        auto_close int fd = systemd->inherited[i].fd;
        if (!client_of_segment(collector, fd))
            discover_segment(collector, fcntl(fd, F_DUPFD_CLOEXEC, 0));
        struct client *client = client_of_segment(collector, fd);
        if (client && !*number_of(client))
            *number_of(client) = systemd->inherited[i].number;
        else
            withdraw(systemd->inherited[i].number);
    }
}

void fdstore_add_now(struct collector *collector) {
    struct systemd *systemd = collector->systemd;
    if (!systemd)
        return;
    timer_cancel(&systemd->timer);
    struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        if (*number_of(client))
            continue;
        uint32_t number = systemd->last_number = systemd->last_number % UINT32_MAX + 1;
        auto_free char *state = string_printf("FDSTORE=1\nFDNAME=%x", number);
        if (sd_pid_notify_with_fds(0, false, state, &client->segment.fd, 1) > 0)
            *number_of(client) = number;
    }
}

static void on_timer(void *collector) {
    fdstore_add_now(collector);
}

static void on_arrival(struct client *client) {
    struct collector *collector = client->collector;
    if (collector->systemd && !collector->systemd->timer.source)
        timer_arm(collector->event, &collector->systemd->timer, FDSTORE_DELAY_NS, on_timer,
                  collector);
}

static void on_release(struct client *client) {
    if (client->collector->systemd && *number_of(client))
        withdraw(*number_of(client));
}

const struct monitor fdstore_monitor = {
    .on_stopping = fdstore_add_now,
    .on_arrival = on_arrival,
    .on_release = on_release,
};

void systemd_notify(const struct systemd *systemd, const char *state) {
    if (systemd)
        sd_notify(false, state);
}
