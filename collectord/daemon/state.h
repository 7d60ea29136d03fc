/* What the collector's main loop keeps. It reads no client's data but fixed-size fields. */
#pragma once

#include "collectord/base/event_loop.h"
#include "collectord/base/list.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/collector.h"
#include "collectord/daemon/listener.h"
#include "collectord/daemon/monitors/oom.h"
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
    uint64_t kernel_log_overruns;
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

    uint64_t awaited_round; /* of the retention scheduler, which follows their last incident */
    struct hook *hook;
    struct kills *kills;
    uint64_t held_size; /* of failed children whose parents may yet fail */
    bool is_amending;   /* an incident, with a GPU fault that came late */
};

/* A process's part in a job. Times are on CLOCK_MONOTONIC, and 0 means never. */
struct membership {
    uint64_t job; /* the launch's key; 0: none */
    int32_t rank;
    bool may_have_peers;
    bool is_child; /* it only inherited its rank */
    bool has_reported_end;
    int64_t started_ns;
    int64_t saved_ns; /* as a peer */
    int64_t peer_failed_ns;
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
    uint32_t fdstore_name; /* its name in the service manager's store; 0: none */

    pid_t pid; /* 0: unknown */
    uint64_t start_ticks;
    int pidfd;
    sd_event_source *exit_watch;
    sd_event_source *poll_timer;
    unsigned polls;
    struct oom_counter oom;

    struct membership membership;
    struct hang_watch *hang_watch;
    struct fault_watch *fault_watch;
    struct process_node *node; /* NULL once its end can explain no other */
    struct failed_child failed_child;
    int spool_fd;            /* or -1 */
    uint64_t run;            /* a hash of the token of its `afterlog run`, or 0 */
    pid_t own_pid;           /* of a process with a hang watch, in its own pid namespace */
    pid_t parent_pid;        /* likewise */
    int64_t disconnected_ns; /* when its connection closed, in the true order of that; else 0 */

    uint32_t flags;
    bool only_forked;      /* when it made the segment */
    bool replaced_by_exec; /* by another program in the same process */
    int64_t vanished_ns;   /* when it was found gone with no status; else 0 */
    bool ended;
    struct death death;
    size_t task_count;
    size_t worker_count;
};

struct connection;
struct task;
struct waiter;

struct collector {
    struct config *config;
    const struct collector_options *options;
    pid_t pid;
    int64_t started_ns;
    sd_event *event;
    struct listener listener;
    sd_event_source *listener_watch;
    sd_event_source *accept_timer;
    sd_event_source *retry_timer;
    sd_event_source *tree_timer;
    int disconnect_order_fd;
    size_t keepalive_count; /* connections that have asked us to stay */
    size_t clients_per_user;
    struct kernel_log *kernel_log; /* NULL: turned off */
    struct oom_log oom_log;
    struct fault_series *fault_series;
    size_t fault_series_count;
    struct socket_watch *socket_watch;
    struct retention_scheduler *retention;
    struct systemd *systemd;
    struct metrics *metrics;

    LIST_HEAD(, account) users;
    LIST_HEAD(, client) clients;
    LIST_HEAD(, connection) connections;
    LIST_HEAD(, waiter) waiters;
    LIST_HEAD(, job_cache) symbol_caches;
    LIST_HEAD(, hang_watch) hang_watches;
    LIST_HEAD(, fault_watch) fault_watches;
    TAILQ_HEAD(, task) tasks;
    TAILQ_HEAD(, process_node) ended_nodes;
    TAILQ_HEAD(, process_node) failed_nodes;
    uint64_t last_ticket;
    struct counters counters;
    bool reload_failed;

    bool stopping;
    uint64_t stop_ticket; /* of the last task to finish first */
    int stop_result;
    uint64_t stop_round; /* of the retention scheduler */
    bool leaving;        /* those are finished */
    bool lingering;      /* stop once no client is left */
};

/* Frees all that the loop holds, saving nothing and withdrawing nothing from the manager. */
void collector_done(struct collector *collector);

#define READ_HEADER_FIELD(fd, field, out) \
    (pread(fd, &(out), sizeof(out), offsetof(struct segment_header, field)) == sizeof(out))
