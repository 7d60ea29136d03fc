/* The one reader of the kernel log. It hands on out-of-memory kills, GPU drivers' faults and the
 * node's troubles. */
#include "collectord/daemon/monitors/kernel_log.h"

#include <errno.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/daemon/monitors/fault_counts.h"
#include "collectord/daemon/monitors/fault_watches.h"
#include "collectord/daemon/monitors/gpu_record.h"
#include "collectord/daemon/monitors/kernel_record.h"
#include "collectord/daemon/monitors/log_follower.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/monitors/node_events.h"
#include "collectord/daemon/monitors/oom.h"
#include "collectord/daemon/socket/connections.h"

/* For the records in which amdgpu goes on to name a process and an address. */
#define REST_TIMEOUT_NS (250 * NS_PER_MS)
#define OPEN_FAULTS_MAX 16

struct kernel_log {
    struct collector *collector;
    char *path;
    struct log_follower *follower; /* NULL: turned off */
    uint64_t overruns;
    bool has_foreign_pids;
    uint64_t drained_turn; /* of the loop */

    /* At most one for each device, since several may report at once. The oldest is first. */
    struct gpu_fault open_faults[OPEN_FAULTS_MAX];
    size_t open_count;
    struct timer timeout;
};

extern const struct monitor kernel_log_monitor;

static struct kernel_log *log_of(const struct collector *collector) {
    return MONITOR_STATE(collector, kernel_log_monitor, struct kernel_log);
}

static void deliver(struct kernel_log *log, struct gpu_fault fault) {
    struct collector *collector = log->collector;
    /* The fault's process may be so young that its hello still waits. */
    uint64_t turn = 0;
    sd_event_get_iteration(collector->event, &turn);
    if (turn != log->drained_turn)
        connections_drain(collector, -1);
    log->drained_turn = turn;
    if (log->has_foreign_pids)
        fault.pid = 0;
    fault_counts_add(collector, &fault);
    fault_watches_deliver(collector, &fault);
}

static void close_fault(struct kernel_log *log, struct gpu_fault *open) {
    struct gpu_fault fault = *open;
    log->open_count--;
    memmove(open, open + 1, (size_t)(log->open_faults + log->open_count - open) * sizeof *open);
    if (!log->open_count)
        timer_cancel(&log->timeout);
    deliver(log, fault);
}

static void close_all_faults(struct kernel_log *log) {
    while (log->open_count)
        close_fault(log, log->open_faults);
}

static void on_timeout(void *context) {
    struct kernel_log *log = context;
    /* If the loop was held up, the rest may be waiting, and a new fault behind it. */
    log_follower_catch_up(log->follower);
    if (!log->timeout.source)
        close_all_faults(log);
}

static void open_fault(struct kernel_log *log, const struct gpu_fault *fault) {
    if (log->open_count == OPEN_FAULTS_MAX)
        close_fault(log, log->open_faults);
    log->open_faults[log->open_count++] = *fault;
    timer_arm(log->collector->event, &log->timeout, REST_TIMEOUT_NS, on_timeout, log);
}

static struct gpu_fault *find_open_fault(struct kernel_log *log, uint64_t device) {
    for (size_t i = 0; i < log->open_count; i++)
        if (log->open_faults[i].device == device)
            return &log->open_faults[i];
    return NULL;
}

static void add_to_fault(struct kernel_log *log, struct gpu_fault *open, enum gpu_record record,
                         const struct gpu_fault *more) {
    bool is_page_fault = open->code == AMDGPU_PAGE_FAULT;
    /* What does not fit is of another fault, whose first record was lost. */
    bool fits = record == GPU_RECORD_PROCESS ? !open->pid : is_page_fault;
    if (fits) {
        size_t length = strlen(open->text);
        struct text rest = text_over(open->text + length, sizeof open->text - length);
        text_append(&rest, "; ");
        text_append(&rest, more->text);
        open->pid = record == GPU_RECORD_PROCESS ? more->pid : open->pid;
    }
    if (!fits || record == GPU_RECORD_ADDRESS || !is_page_fault)
        close_fault(log, open);
}

static void on_line(void *context, const char *line) {
    struct kernel_log *log = context;
    const char *text = kernel_record_text(line, log_follower_is_kmsg(log->follower));
    if (!text)
        return;
    oom_note_record(log->collector, text);
    node_events_note_record(log->collector, text);
    struct gpu_fault fault;
    enum gpu_record record = gpu_record_parse(text, &fault);
    if (record == GPU_RECORD_NONE)
        return;
    struct gpu_fault *open = find_open_fault(log, fault.device);
    if (open && (record == GPU_RECORD_PROCESS || record == GPU_RECORD_ADDRESS))
        add_to_fault(log, open, record, &fault);
    else if (open)
        close_fault(log, open);
    if (record == GPU_RECORD_OPENING)
        open_fault(log, &fault);
    else if (record == GPU_RECORD_FAULT)
        deliver(log, fault);
}

static void on_overrun(void *context) {
    struct kernel_log *log = context;
    log->overruns++;
    close_all_faults(log);
}

static void open_log(struct collector *collector, const char *path) {
    struct kernel_log *log = log_of(collector);
    log->collector = collector;
    log->path = xstrdup(path);
    log->follower =
        log_follower_new(collector->event, path, (struct log_handlers){on_line, on_overrun, log});
    log->has_foreign_pids = log_follower_is_kmsg(log->follower) && !is_in_initial_pid_namespace();
    int error = log_follower_error(log->follower);
    /* Most users and containers may not read the default, and have not asked to. */
    if (error && strcmp(path, DEFAULT_KERNEL_LOG) != 0)
        complain("cannot follow the kernel log at %s: %s", path,
                 error == -EINVAL ? "it is not /dev/kmsg, a FIFO or a file" : strerror(-error));
}

static void close_log(struct collector *collector) {
    struct kernel_log *log = log_of(collector);
    log_follower_free(log->follower);
    timer_cancel(&log->timeout);
    free(log->path);
    *log = (struct kernel_log){.overruns = log->overruns};
}

static void catch_up(struct collector *collector) {
    if (log_of(collector)->follower)
        log_follower_catch_up(log_of(collector)->follower);
}

/* Waits no more for the rest of any fault. */
static void flush(struct collector *collector) {
    catch_up(collector);
    close_all_faults(log_of(collector));
}

static bool is_followed(const struct kernel_log *log) {
    return log->follower && !log_follower_error(log->follower);
}

bool kernel_log_is_followed(const struct collector *collector) {
    return is_followed(log_of(collector));
}

static void add_status(const struct collector *collector, struct status *status) {
    status->kernel_log_followed = is_followed(log_of(collector));
    status->kernel_log_overruns = log_of(collector)->overruns;
}

static void on_settings(struct collector *collector) {
    const struct kernel_log *log = log_of(collector);
    const char *path = collector->config->kernel_log;
    if (is_followed(log) && strcmp(log->path, path) == 0)
        return;
    flush(collector);
    close_log(collector);
    if (*path)
        open_log(collector, path);
    /* A copy of the log may lag behind a death, so only the kernel's own can rule a kill out. */
    oom_use_kernel_log(collector, log->follower && log_follower_is_kmsg(log->follower) &&
                                      !log->has_foreign_pids);
}

const struct monitor kernel_log_monitor = {
    .on_settings = on_settings,
    .catch_up = catch_up,
    .on_stopping = flush,
    .add_status = add_status,
    .done = close_log,
};
