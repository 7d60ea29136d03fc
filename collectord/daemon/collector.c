#include "collectord/daemon/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/options.h"
#include "collectord/daemon/accounts.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/clients/discovery.h"
#include "collectord/daemon/clients/exit_watch.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/outputs/hook.h"
#include "collectord/daemon/outputs/lost_report.h"
#include "collectord/daemon/outputs/metrics.h"
#include "collectord/daemon/outputs/systemd.h"
#include "collectord/daemon/socket/connections.h"
#include "collectord/daemon/socket/messages.h"
#include "collectord/daemon/socket/socket_watch.h"
#include "collectord/daemon/tasks.h"
#include "collectord/daemon/waiters.h"
#include "collectord/retention/scheduler.h"

/* A connection, a segment and a pidfd. One in a container has two more. */
#define DESCRIPTORS_PER_CLIENT 3
#define DESCRIPTORS_SPARE 64

static void enter(struct collector *collector, enum collector_state state) {
    if (state <= collector->state)
        return;
    collector->state = state;
    if (state == COLLECTOR_STOPPING) {
        exit_watch_catch_up(collector);
        MONITORS_TELL(on_stopping, collector);
        collector->stop_ticket = collector->last_ticket;
    }
    if (state == COLLECTOR_LEAVING)
        collector->stop_round = retention_last_ticket(collector->retention);
}

static int on_stop_signal(sd_event_source *source, const struct signalfd_siginfo *info,
                          void *collector) {
    (void)source;
    (void)info;
    enter(collector, COLLECTOR_STOPPING);
    return 0;
}

static bool is_needed(const struct collector *collector) {
    const struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        if (!client_has_ended(client))
            return true;
    }
    return collector->keepalive_count;
}

static int on_parent_done(sd_event_source *source, int fd, uint32_t events, void *context) {
    struct collector *collector = context;
    exit_watch_catch_up(collector);
    enter(collector, COLLECTOR_LINGERING);
    /* Whoever reads a living parent's stderr must not have to wait for us. */
    if (is_needed(collector) && !(events & EPOLLHUP)) {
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

static void reload(struct collector *collector) {
    auto_free struct config *fresh = xmalloc(sizeof *fresh);
    collector->reload_failed =
        !load_settings(fresh, collector->options->config_path, "keeping the old settings: ");
    if (collector->reload_failed)
        return;
    if (strcmp(fresh->socket, collector->config->socket) != 0 && !collector->listener.is_inherited)
        complain("still listening on %s; a new socket needs a restart", collector->config->socket);
    memcpy(fresh->socket, collector->config->socket, sizeof fresh->socket);
    *collector->config = *fresh;
    collector->clients_per_user = clients_per_user(fresh);
    int result = listener_describe(&collector->listener, fresh);
    if (result < 0)
        complain("cannot write %s" COLLECTOR_INFO_SUFFIX ": %s", fresh->socket, strerror(-result));
    MONITORS_TELL(on_settings, collector);
    retention_ask_for_reread(collector->retention, 0);
    inform("reloaded the settings; storing in %s", fresh->dir);
}

static int on_reload_signal(sd_event_source *source, const struct signalfd_siginfo *info,
                            void *collector) {
    (void)source;
    (void)info;
    reload(collector);
    return 0;
}

static int start_service(struct collector *collector) {
    sigset_t hang_up;
    sigemptyset(&hang_up);
    sigaddset(&hang_up, SIGHUP);
    sigprocmask(SIG_BLOCK, &hang_up, NULL);
    collector->metrics = metrics_new(collector);
    int result = sd_event_add_signal(collector->event, NULL, SIGHUP, on_reload_signal, collector);
    return result < 0 ? result : sd_event_set_watchdog(collector->event, true);
}

static int start_loop(struct collector *collector) {
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);

    int parent_fd = collector->options->parent_fd;
    int result = event_loop_new(&collector->event, handled);
    if (result >= 0 && !parent_fd)
        result = sd_event_add_signal(collector->event, NULL, SIGTERM, on_stop_signal, collector);
    if (result >= 0 && !parent_fd)
        result = sd_event_add_signal(collector->event, NULL, SIGINT, on_stop_signal, collector);
    if (result >= 0 && collector->options->is_service)
        result = start_service(collector);
    if (result >= 0 && collector->listener.socket_fd >= 0)
        result = connections_listen(collector);
    if (result >= 0 && parent_fd)
        result =
            sd_event_add_io(collector->event, NULL, parent_fd, EPOLLIN, on_parent_done, collector);
    if (result >= 0 && parent_fd)
        result = socket_watch_start(collector);
    if (result >= 0 && parent_fd && write(parent_fd, "", 1) < 0)
        result = -errno;
    return result;
}

static uint64_t count_saved(const struct collector *collector) {
    uint64_t saved = 0;
    for (size_t i = 0; i < REASON_COUNT; i++)
        saved += collector->counters.saved[i];
    return saved;
}

/* Returns -EINPROGRESS until there is nothing more to wait for, and then the collector's result. */
static int wind_down(struct collector *collector) {
    if (collector->state == COLLECTOR_STOPPING) {
        collector->stop_result = tasks_outstanding(collector, NULL, collector->stop_ticket);
        if (collector->stop_result == -EINPROGRESS)
            return -EINPROGRESS;
        if (collector->stop_result < 0)
            complain("stopping with incidents unsaved; they stay in " SEGMENT_DIRECTORY
                     " for `afterlog recover` or the next collector");
        enter(collector, COLLECTOR_LEAVING);
    }
    if (!retention_has_finished(collector->retention, collector->stop_round) ||
        hooks_are_running(collector) || monitors_are_writing(collector, NULL))
        return -EINPROGRESS;
    metrics_advance(collector->metrics);
    if (metrics_are_due(collector->metrics))
        return -EINPROGRESS;
    return collector->stop_result < 0 ? collector->stop_result
                                      : (int)min_size(count_saved(collector), INT_MAX);
}

static int serve(struct collector *collector) {
    for (uint64_t saved = 0;;) {
        if (collector->options->on_saved && saved < count_saved(collector))
            collector->options->on_saved();
        saved = count_saved(collector);
        socket_watch_advance(collector);
        if (collector->state == COLLECTOR_LINGERING && !is_needed(collector))
            enter(collector, COLLECTOR_STOPPING);
        waiters_catch_up(collector);
        retention_advance(collector->retention);
        MONITORS_TELL(on_turn, collector);
        tasks_advance(collector);
        waiters_answer(collector);
        metrics_advance(collector->metrics);
        int result = collector->state >= COLLECTOR_STOPPING ? wind_down(collector) : -EINPROGRESS;
        if (result != -EINPROGRESS)
            return result;
        if ((result = event_loop_run_once(collector->event)) < 0)
            return result;
    }
}

void collector_free(struct collector *collector) {
    systemd_free(collector->systemd);
    collector->systemd = NULL;
    waiters_done(collector);
    tasks_done(collector);
    connections_done(collector);
    socket_watch_done(collector);
    /* Releasing one client may free others. */
    while (!LIST_EMPTY(&collector->clients))
        client_free(LIST_FIRST(&collector->clients));
    MONITORS_TELL(done, collector);
    hooks_done(collector);
    retention_free(collector->retention);
    metrics_free(collector->metrics);
    accounts_done(collector);
    close_fd(&collector->disconnect_order_fd);
    monitor_states_free(collector->monitor_states);
    sd_event_unref(collector->event);
    free(collector);
}

static void find_clients(struct collector *collector) {
    /* A connection tells most about its process, so those that wait come first. */
    if (collector->listener.is_inherited)
        connections_drain(collector, -1);
    /* After listening, so that a process either connects or is found. */
    discover_segments(collector);
    fdstore_restore(collector);
    report_lost_segments(collector->options->is_service && geteuid() == 0);
}

static int start(struct collector *collector) {
    const struct collector_options *options = collector->options;
    struct config *config = collector->config;
    int result = 0;
    if (!options->recovers &&
        (result = listener_open(&collector->listener, config,
                                systemd_take_socket(collector->systemd))) < 0) {
        if (!options->parent_fd)
            complain("cannot listen on %s: %s", config->socket, listener_error_text(result));
        return result;
    }
    if ((result = start_loop(collector)) < 0) {
        complain("cannot start: %s", strerror(-result));
        return result;
    }
    if (!options->recovers)
        MONITORS_TELL(on_settings, collector);
    if (options->is_service)
        collector->retention = retention_new(collector->event, config);
    if (options->is_service || options->recovers)
        find_clients(collector);
    if (options->recovers)
        enter(collector, COLLECTOR_STOPPING);
    if (options->is_service)
        inform("listening on %s, storing in %s", config->socket, config->dir);
    systemd_notify(collector->systemd, "READY=1");
    return 0;
}

struct collector *collector_new(struct config *config, const struct collector_options *options) {
    struct collector *collector = xmalloc(sizeof *collector);
    *collector = (struct collector){.config = config,
                                    .options = options,
                                    .is_quiet = options->quiet,
                                    .recovers = options->recovers,
                                    .handlers = &message_handlers,
                                    .monitor_states = monitor_states_new(),
                                    .pid = getpid(),
                                    .started_ns = clock_ns(CLOCK_REALTIME),
                                    .listener = {.socket_fd = -1, .info_fd = -1},
                                    .disconnect_order_fd = epoll_create1(EPOLL_CLOEXEC),
                                    .clients_per_user = clients_per_user(config),
                                    .systemd = options->is_service ? systemd_new() : NULL};
    TAILQ_INIT(&collector->tasks);
    MONITORS_TELL(init, collector);
    return collector;
}

int collector_run(struct config *config, const struct collector_options *options) {
    umask(022);
    struct collector *collector = collector_new(config, options);
    int result = start(collector);
    if (result == 0)
        result = serve(collector);
    fdstore_add_now(collector);
    listener_close(&collector->listener, config);
    collector_free(collector);
    return result;
}
