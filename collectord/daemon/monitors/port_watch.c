/* Reads the network's ports when a process arrives, since only their changes say anything. */
#include <sys/mman.h>

#include "collectord/base/files.h"
#include "collectord/base/subprocess.h"
#include "collectord/daemon/monitors/monitors.h"

#define INTERVAL_NS (600 * NS_PER_SECOND)
#define TIMEOUT_MS 30000

struct port_watch {
    struct subprocess reader;
    int result_fd;
    int64_t tried_ns; /* on CLOCK_MONOTONIC */
    /* The newer may have been read after a port failed. */
    struct ports older;
    struct ports newer;
};

extern const struct monitor port_monitor;

static struct port_watch *watch_of(const struct collector *collector) {
    return MONITOR_STATE(collector, port_monitor, struct port_watch);
}

/* When the process came, on CLOCK_REALTIME. */
static int64_t *arrival_ns(const struct client *client) {
    return MONITOR_STATE(client, port_monitor, int64_t);
}

static void on_read(void *context, int wait_status) {
    struct port_watch *watch = context;
    struct ports ports;
    if (wait_status == 0 && pread(watch->result_fd, &ports, sizeof ports, 0) == sizeof ports) {
        watch->older = watch->newer;
        watch->newer = ports;
    }
    close_fd(&watch->result_fd);
}

static void on_arrival(struct client *client) {
    struct port_watch *watch = watch_of(client->collector);
    *arrival_ns(client) = clock_ns(CLOCK_REALTIME);
    if (watch->reader.pid || is_within(watch->tried_ns, INTERVAL_NS))
        return;
    watch->tried_ns = clock_ns(CLOCK_MONOTONIC);
    if (access(PORTS_FOLDER, F_OK) < 0)
        return;
    watch->result_fd = memfd_create("ports", MFD_CLOEXEC);
    watch->reader = (struct subprocess){.on_end = on_read, .context = watch};
    pid_t pid =
        subprocess_fork(&watch->reader, client->collector->event, TIMEOUT_MS, &watch->result_fd, 1);
    if (pid < 0)
        close_fd(&watch->result_fd);
    if (pid != 0)
        return;
    struct ports ports;
    ports_read(&ports, &watch->newer);
    _exit(write(watch->result_fd, &ports, sizeof ports) != sizeof ports);
}

static void prepare_work(const struct client *client, struct work *work) {
    const struct port_watch *watch = watch_of(client->collector);
    const struct ports *ports =
        watch->older.time_ns > *arrival_ns(client) - INTERVAL_NS ? &watch->older : &watch->newer;
    work->node.earlier_ports = ports->time_ns ? ports : NULL;
}

static void done(struct collector *collector) {
    struct port_watch *watch = watch_of(collector);
    if (watch->reader.pid)
        close_fd(&watch->result_fd);
    subprocess_done(&watch->reader);
}

const struct monitor port_monitor = {
    .on_arrival = on_arrival, .prepare_work = prepare_work, .done = done};
