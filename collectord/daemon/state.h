/* What the modules of the collector's main loop share. Each monitor keeps its own state apart. */
#pragma once

#include "collectord/base/event_loop.h"
#include "collectord/base/list.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/clients/client_header.h"
#include "collectord/daemon/socket/listener.h"
#include "collectord/worker/worker.h"

enum refusal {
    REFUSED_CLIENT,
    REFUSED_MESSAGE,
    REFUSED_RATE,
    REFUSED_UNREADABLE,
    REFUSED_UNSAVED,
    REFUSED_REASON,
    REFUSED_SIZE_PER_USER,
    REFUSED_INCIDENTS,
    REFUSED_SIZE,
    REFUSED_FREE,
    REFUSAL_COUNT,
};

enum hook_result {
    HOOK_SUCCEEDED,
    HOOK_FAILED,
    HOOK_TIMED_OUT,
    HOOK_SKIPPED,
    HOOK_RESULT_COUNT,
};

/* Since the collector started. */
struct counters {
    uint64_t saved[REASON_COUNT];
    uint64_t refused[REFUSAL_COUNT];
    uint64_t hooks[HOOK_RESULT_COUNT];
    uint64_t store_failures;
    uint64_t worker_deaths;
};

struct account {
    LIST_ENTRY(account) link;
    uid_t uid;
    size_t connection_count;
    size_t client_count;
    size_t running_count; /* of those, the ones that have not ended */
    size_t answers_owed;
    size_t urgent_workers;
    size_t background_workers;

    double incident_allowance;
    int64_t allowance_updated_ns;
    uint64_t refusals[REFUSAL_COUNT];

    int store_error; /* while it is set, one worker at a time tries again */
    int64_t retry_at_ns;
    int64_t retry_delay_ns;

    uint64_t awaited_round; /* the round of retention that follows their last incident */
    struct hook *hook;
    struct kills *kills;
    void **monitor_states;
};

/* A client only moves down this list, in client_enter(), and may skip steps. */
enum client_state {
    CLIENT_RUNNING,
    CLIENT_VANISHED, /* gone with no status, which its parent may yet report */
    CLIENT_REPLACED, /* by another program in the same process */
    CLIENT_ENDED,    /* `death` says how */
};

/* A segment, and the process that owns it. */
struct client {
    LIST_ENTRY(client) link;
    struct collector *collector;
    struct account *user;
    struct identity identity;
    struct segment_file segment;
    ino_t inode;
    struct mount_view view;
    struct client_header header; /* as it was at its arrival */

    pid_t pid; /* 0: unknown */
    uint64_t start_ticks;
    int pidfd;
    sd_event_source *exit_watch;
    struct timer poll_timer;
    unsigned polls;

    enum client_state state;
    int64_t vanished_ns;     /* when it entered CLIENT_VANISHED, or 0 */
    int64_t disconnected_ns; /* when its connection closed, in the true order of that; else 0 */
    int reaped_status;       /* a failure's, as its parent has told us; else 0 */
    struct death death;

    int spool_fd; /* or -1 */
    size_t task_count;
    size_t worker_count;
    void **monitor_states;
};

/* The collector only moves down this list, in collector.c, and may skip steps. */
enum collector_state {
    COLLECTOR_SERVING,
    COLLECTOR_LINGERING, /* its parent has gone, and it stops once no client is left */
    COLLECTOR_STOPPING,  /* it finishes the tasks up to `stop_ticket` */
    COLLECTOR_LEAVING,   /* it waits for retention, hooks, monitors and metrics */
};

struct collector {
    struct config *config;
    const struct collector_options *options;
    bool is_quiet; /* it logs only problems */
    bool recovers; /* it has no socket, and takes the segments that no collector is there for */
    pid_t pid;
    int64_t started_ns;
    sd_event *event;
    struct listener listener;
    const struct connection_handlers *handlers;
    sd_event_source *listener_watch;
    struct timer accept_timer;
    struct timer retry_timer;
    struct timer waiter_timer;
    int disconnect_order_fd;
    size_t keepalive_count; /* connections that have asked us to stay */
    size_t clients_per_user;
    struct socket_watch *socket_watch;
    struct retention_scheduler *retention;
    struct systemd *systemd;
    struct metrics *metrics;
    void **monitor_states;

    LIST_HEAD(, account) users;
    LIST_HEAD(, client) clients;
    LIST_HEAD(, connection) connections;
    LIST_HEAD(, waiter) waiters;
    LIST_HEAD(, job_cache) symbol_caches;
    TAILQ_HEAD(task_queue, task) tasks;
    uint64_t last_ticket;
    struct counters counters;
    bool reload_failed;

    enum collector_state state;
    uint64_t stop_ticket; /* of the last task to finish first */
    int stop_result;
    uint64_t stop_round; /* of the retention scheduler */
};
