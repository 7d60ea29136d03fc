#include "collectord/daemon/socket/socket_watch.h"

#include <libgen.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/clients/discovery.h"
#include "collectord/daemon/socket/connections.h"
#include "collectord/daemon/state.h"
#include "collectord/store/fallback.h"
#include "collectord/store/folders.h"

/* An `rm -r` that is still at work would fail on a folder that has files again. */
#define REPAIR_DELAY_NS (50 * NS_PER_MS)
#define RETRY_DELAY_NS NS_PER_SECOND

struct socket_watch {
    int folder;
    int64_t repair_at_ns; /* 0 while the socket is in place */
    struct timer timer;
};

/* Not inotify: a user has few instances, and closing one would add milliseconds to every run. */
static void watch_folder(struct socket_watch *watch, const char *socket_path) {
    auto_free char *copy = xstrdup(socket_path);
    close_fd(&watch->folder);
    watch->folder = open(dirname(copy), FOLDER_FLAGS);
    fcntl(watch->folder, F_NOTIFY, DN_DELETE | DN_MULTISHOT);
}

static int on_deletion(sd_event_source *source, const struct signalfd_siginfo *info,
                       void *context) {
    (void)source;
    (void)info;
    (void)context;
    return 0;
}

int socket_watch_start(struct collector *collector) {
    sigset_t notice;
    sigemptyset(&notice);
    sigaddset(&notice, SIGIO);
    sigprocmask(SIG_BLOCK, &notice, NULL);
    struct socket_watch *watch = collector->socket_watch = xmalloc(sizeof *watch);
    *watch = (struct socket_watch){.folder = -1};
    watch_folder(watch, collector->config->socket);
    return sd_event_add_signal(collector->event, NULL, SIGIO, on_deletion, NULL);
}

static bool repair(struct collector *collector) {
    auto_free char *copy = xstrdup(collector->config->socket);
    const char *folder = dirname(copy);
    mkdir(folder, S_IRWXU);
    connections_drain(collector, -1);
    int old_socket = collector->listener.socket_fd;
    /* Another user may have taken the name. */
    if (!is_private_folder(folder) || listener_reopen(&collector->listener, collector->config) < 0)
        return false;
    collector->listener_watch = sd_event_source_disable_unref(collector->listener_watch);
    close(old_socket);
    watch_folder(collector->socket_watch, collector->config->socket);
    return connections_listen(collector) >= 0;
}

void socket_watch_advance(struct collector *collector) {
    struct socket_watch *watch = collector->socket_watch;
    if (!watch || collector->state >= COLLECTOR_STOPPING ||
        listener_is_in_place(&collector->listener, collector->config))
        return;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!watch->repair_at_ns)
        watch->repair_at_ns = now_ns + REPAIR_DELAY_NS;
    bool is_due = now_ns >= watch->repair_at_ns;
    if (is_due)
        watch->repair_at_ns = repair(collector) ? 0 : now_ns + RETRY_DELAY_NS;
    /* Finds the processes that could not connect, also before `run` is told that all is stored. */
    if (is_due || !LIST_EMPTY(&collector->waiters) || collector->state == COLLECTOR_LINGERING)
        discover_segments(collector);
    if (watch->repair_at_ns)
        timer_wake(collector->event, &watch->timer, watch->repair_at_ns - now_ns);
}

void socket_watch_done(struct collector *collector) {
    struct socket_watch *watch = collector->socket_watch;
    if (!watch)
        return;
    close_fd(&watch->folder);
    timer_cancel(&watch->timer);
    free(watch);
}
