/*
 * Has the GPU helper read a process's GPUs for its incident, and follow their Xids where the kernel
 * log cannot be read. The helper ends when it is not needed, since its handles can block a reset.
 */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/subprocess.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/gpus/gpu_helper.h"
#include "collectord/daemon/monitors/fault_counts.h"
#include "collectord/daemon/monitors/fault_watches.h"
#include "collectord/daemon/monitors/kernel_log.h"
#include "collectord/daemon/monitors/monitors.h"

#define NVIDIA_DRIVER "/proc/driver/nvidia"
#define AMD_DRIVER "/sys/bus/pci/drivers/amdgpu"
#define LOOK_MIN_NS NS_PER_SECOND
#define LOOK_MAX_NS (30 * NS_PER_SECOND)
#define IDLE_NS (5 * NS_PER_SECOND)
#define NO_TIME_LIMIT_MS (UINT64_C(1) << 40)

struct gpu_watch {
    struct collector *collector;
    struct subprocess helper;
    sd_event_source *channel; /* NULL: the helper has been told to end, and may be stuck */
    /* It is mapped from a descriptor that cannot write, so no worker can forge a reading. */
    const struct gpu_samples *samples;
    int samples_fd;
    struct timer timer;
    int64_t interval_ns;
    int64_t needed_ns; /* when it last was, on CLOCK_MONOTONIC */
};

extern const struct monitor gpu_monitor;

static struct gpu_watch *watch_of(const struct collector *collector) {
    return MONITOR_STATE(collector, gpu_monitor, struct gpu_watch);
}

static void dismiss_helper(struct gpu_watch *watch) {
    watch->channel = sd_event_source_disable_unref(watch->channel);
}

static void on_helper_end(void *watch, int wait_status) {
    (void)wait_status;
    dismiss_helper(watch);
}

static int on_event(sd_event_source *source, int fd, uint32_t events, void *context) {
    (void)source;
    struct gpu_watch *watch = context;
    struct xid_event event;
    if (recv(fd, &event, sizeof event, MSG_DONTWAIT) != sizeof event) {
        if (events & EPOLLHUP)
            dismiss_helper(watch);
        return 0;
    }
    /* An event has no text, so nothing says that it is the graver form of its Xid. */
    const struct gpu_fault fault = {DRIVER_NVIDIA, event.xid, DETAIL_NONFATAL,
                                    .device = event.device};
    fault_counts_add(watch->collector, &fault);
    fault_watches_deliver(watch->collector, &fault);
    return 0;
}

static bool map_samples(struct gpu_watch *watch) {
    if (watch->samples)
        return true;
    auto_close int fd = memfd_create("gpus", MFD_CLOEXEC);
    auto_free char *path = string_printf("/proc/self/fd/%d", fd);
    auto_close int readable =
        ftruncate(fd, sizeof *watch->samples) < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    void *samples = mmap(NULL, sizeof *watch->samples, PROT_READ, MAP_SHARED, readable, 0);
    if (samples == MAP_FAILED || fchmod(fd, S_IRUSR) < 0)
        return false;
    watch->samples = samples;
    watch->samples_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return true;
}

static void start_helper(struct gpu_watch *watch) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    watch->helper = (struct subprocess){.on_end = on_helper_end, .context = watch};
    pid_t pid = subprocess_fork(&watch->helper, watch->collector->event, NO_TIME_LIMIT_MS,
                                (int[]){ends[1], watch->samples_fd}, 2);
    if (pid == 0)
        gpu_helper_run(ends[1], watch->samples_fd);
    close(ends[1]);
    if (pid < 0 || sd_event_add_io(watch->collector->event, &watch->channel, ends[0], EPOLLIN,
                                   on_event, watch) < 0)
        close(ends[0]);
    else
        sd_event_source_set_io_fd_own(watch->channel, true);
}

/* False if the process uses no GPU. A helper that is stuck gets no successor. */
static bool ask_helper(struct client *client, struct gpu_request *request, bool *has_declared) {
    struct gpu_watch *watch = watch_of(client->collector);
    if (!fault_watches_devices(client, request->devices, has_declared) || !map_samples(watch))
        return false;
    watch->collector = client->collector;
    request->time_ns = watch->needed_ns = clock_ns(CLOCK_MONOTONIC);
    if (!watch->helper.pid)
        start_helper(watch);
    if (watch->channel)
        send(sd_event_source_get_io_fd(watch->channel), request, sizeof *request,
             MSG_DONTWAIT | MSG_NOSIGNAL);
    return true;
}

static bool needs_xids(const struct collector *collector) {
    return !kernel_log_is_followed(collector) && !LIST_EMPTY(&collector->clients) &&
           access(NVIDIA_DRIVER, F_OK) == 0;
}

static void look(void *context);

static void look_after(struct gpu_watch *watch, int64_t interval_ns) {
    watch->interval_ns = interval_ns;
    timer_arm(watch->collector->event, &watch->timer, interval_ns, look, watch);
}

/* No event tells that a process has opened a GPU. */
static void look(void *context) {
    struct gpu_watch *watch = context;
    bool follows = needs_xids(watch->collector);
    struct client *client;
    LIST_FOREACH (client, &watch->collector->clients, link) {
        if (follows)
            ask_helper(client, &(struct gpu_request){.follows_xids = true}, &(bool){false});
    }
    if (!is_within(watch->needed_ns, IDLE_NS))
        dismiss_helper(watch);
    if (follows || watch->channel)
        look_after(watch, follows ? MIN(2 * watch->interval_ns, LOOK_MAX_NS) : IDLE_NS);
}

static void on_arrival(struct client *client) {
    struct gpu_watch *watch = watch_of(client->collector);
    watch->collector = client->collector;
    if ((!watch->timer.source || watch->interval_ns > 4 * LOOK_MIN_NS) &&
        !kernel_log_is_followed(client->collector) && access(NVIDIA_DRIVER, F_OK) == 0)
        look_after(watch, LOOK_MIN_NS);
}

static void prepare_work(const struct client *client, struct work *work) {
    struct gpu_watch *watch = watch_of(client->collector);
    struct gpu_request request = {0};
    if (!work->may_store || (access(NVIDIA_DRIVER, F_OK) < 0 && access(AMD_DRIVER, F_OK) < 0) ||
        !ask_helper((struct client *)client, &request, &work->node.has_declared_devices))
        return;
    work->node.gpus = watch->samples;
    work->node.gpus_asked_ns = request.time_ns;
    memcpy(work->node.devices, request.devices, sizeof request.devices);
    if (!watch->timer.source)
        look_after(watch, IDLE_NS);
}

static void done(struct collector *collector) {
    struct gpu_watch *watch = watch_of(collector);
    timer_cancel(&watch->timer);
    dismiss_helper(watch);
    subprocess_done(&watch->helper);
    if (watch->samples)
        close(watch->samples_fd);
}

const struct monitor gpu_monitor = {
    .on_arrival = on_arrival, .prepare_work = prepare_work, .done = done};
