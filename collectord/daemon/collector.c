#include "collectord/daemon/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "collectord/daemon/accounts.h"
#include "collectord/daemon/clients.h"
#include "collectord/daemon/connections.h"
#include "collectord/daemon/discovery.h"
#include "collectord/daemon/listener.h"
#include "collectord/daemon/tasks.h"
#include "collectord/daemon/waiters.h"

/* A connection, a segment and a pidfd. */
#define DESCRIPTORS_PER_CLIENT 3
#define DESCRIPTORS_SPARE 64

static void begin_stopping(struct collector *collector) {
    if (collector->stopping)
        return;
    collector->stopping = true;
    clients_catch_up(collector);
    collector->stop_ticket = collector->last_ticket;
}

static int on_stop_signal(sd_event_source *source, const struct signalfd_siginfo *info,
                          void *collector) {
    (void)source;
    (void)info;
    begin_stopping(collector);
    return 0;
}

static bool has_running_client(const struct collector *collector) {
    const struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        if (!client->ended)
            return true;
    }
    return false;
}

static int on_parent_done(sd_event_source *source, int fd, uint32_t events, void *context) {
    struct collector *collector = context;
    clients_catch_up(collector);
    collector->lingering = true;
    /* Whoever reads a living parent's stderr must not have to wait for us. */
    if (has_running_client(collector) && !(events & EPOLLHUP)) {
        auto_close int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
        dup2(nothing, STDERR_FILENO);
        shutdown(fd, SHUT_WR);
    }
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static size_t clients_per_user(const struct config *config) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    size_t fitting =
        (files.rlim_cur - min_size(files.rlim_cur / 2, DESCRIPTORS_SPARE)) / DESCRIPTORS_PER_CLIENT;
    /* One user must leave room for the others. */
    return min_size(config->max_clients_per_user, geteuid() == 0 ? fitting / 2 : fitting);
}

static int start_loop(struct collector *collector) {
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGCHLD);
    sigprocmask(SIG_SETMASK, &handled, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int parent_fd = collector->options->parent_fd;
    int result = sd_event_new(&collector->event);
    if (result >= 0 && !parent_fd)
        result = sd_event_add_signal(collector->event, NULL, SIGTERM, on_stop_signal, collector);
    if (result >= 0 && !parent_fd)
        result = sd_event_add_signal(collector->event, NULL, SIGINT, on_stop_signal, collector);
    if (result >= 0 && collector->listener >= 0)
        result = connections_listen(collector);
    if (result >= 0 && parent_fd)
        result =
            sd_event_add_io(collector->event, NULL, parent_fd, EPOLLIN, on_parent_done, collector);
    if (result >= 0 && parent_fd && write(parent_fd, "", 1) < 0)
        result = -errno;
    return result;
}

static int serve(struct collector *collector) {
    for (;;) {
        if (collector->lingering && !has_running_client(collector))
            begin_stopping(collector);
        waiters_catch_up(collector);
        tasks_advance(collector);
        waiters_answer(collector);
        int left = collector->stopping ? tasks_outstanding(collector, NULL, collector->stop_ticket)
                                       : -EINPROGRESS;
        if (left < 0 && left != -EINPROGRESS)
            complain("stopping with incidents unsaved; they stay in " SEGMENT_DIRECTORY
                     " for `afterlog recover` or the next collector");
        if (left != -EINPROGRESS)
            return left < 0 ? left : (int)min_size(collector->saved_count, INT_MAX);
        int result = sd_event_run(collector->event, UINT64_MAX);
        if (result < 0) {
            complain("the event loop failed: %s", strerror(-result));
            return result;
        }
    }
}

void collector_done(struct collector *collector) {
    waiters_done(collector);
    tasks_done(collector);
    connections_done(collector);
    FOREACH_SAFE(client, LIST_FIRST(&collector->clients), LIST_NEXT) {
        client_free(client);
    }
    accounts_done(collector);
    oom_log_done(&collector->oom_log);
    sd_event_unref(collector->event);
}

int collector_run(const struct config *config, const struct collector_options *options) {
    umask(022);
    struct listener listener = {-1, -1};
    int result = options->recovers ? 0 : listener_open(&listener, config);
    if (result < 0)
        return result;
    auto_free struct collector *collector = xmalloc(sizeof *collector);
    *collector = (struct collector){.config = config,
                                    .options = options,
                                    .listener = listener.socket_fd,
                                    .clients_per_user = clients_per_user(config)};
    TAILQ_INIT(&collector->tasks);
    oom_log_init(&collector->oom_log);

    if ((result = start_loop(collector)) < 0) {
        complain("cannot start: %s", strerror(-result));
    } else {
        /* After listening, so that a process either connects or is found. */
        if (!options->is_private)
            discover_segments(collector);
        if (options->recovers)
            begin_stopping(collector);
        else if (!options->quiet)
            complain("listening on %s, storing in %s", config->socket, config->dir);
        result = serve(collector);
    }
    listener_close(&listener, config);
    collector_done(collector);
    return result;
}
