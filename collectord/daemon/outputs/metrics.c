#include "collectord/daemon/outputs/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/identity.h"
#include "collectord/base/memory.h"
#include "collectord/base/subprocess.h"
#include "collectord/daemon/outputs/status.h"

#define WRITE_TIMEOUT_MS 5000

struct metrics {
    struct collector *collector;
    struct subprocess writer;
    char *written; /* the path, then the text */
    bool is_stale;
    bool wrote_last;
    int error;
    int64_t next_look_ns;
    uint64_t own_turn; /* of the loop, in which one of our own events came */
    struct timer timer;
};

static void print_heading(FILE *out, const char *name, const char *help) {
    fprintf(out, "# HELP afterlog_%s %s\n# TYPE afterlog_%s %s\n", name, help, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

static void print_value(FILE *out, const char *name, uint64_t value, const char *help) {
    print_heading(out, name, help);
    fprintf(out, "afterlog_%s %" PRIu64 "\n", name, value);
}

static void print_counts(FILE *out, const char *name, const char *label,
                         const struct counts *counts, const char *help) {
    print_heading(out, name, help);
    for (const struct count *each = counts->items; each < counts->items + counts->length; each++)
        fprintf(out, "afterlog_%s{%s=\"%s\"} %" PRIu64 "\n", name, label, each->name, each->value);
}

static void print_status(FILE *out, const struct status *status) {
    print_value(out, "clients", status->clients, "Running processes that are recorded.");
    print_value(out, "shared_memory_bytes", status->shared_memory_bytes,
                "Shared memory of recorded processes.");
    print_value(out, "memory_bytes", status->memory_bytes, "Resident memory of the collector.");
    print_value(out, "store_incidents", status->store.incidents, "Incidents in the store.");
    print_value(out, "store_bytes", status->store.bytes, "Size of the incidents in the store.");
    if (status->store.free_bytes.known)
        print_value(out, "store_free_bytes", (uint64_t)status->store.free_bytes.value,
                    "Free space on the file system of the store.");
    print_value(out, "unsaved_processes", status->unsaved,
                "Ended processes that wait for a store that cannot be written.");
    print_value(out, "reload_failed", status->reload_failed, "1 if the last reload was refused.");
    print_counts(out, "incidents_saved_total", "reason", &status->saved, "Incidents saved.");
    print_counts(out, "incidents_deleted_total", "limit", &status->deleted,
                 "Incidents deleted by retention.");
    print_counts(out, "refusals_total", "cause", &status->refused,
                 "Incidents, processes and messages refused.");
    print_value(out, "store_failures_total", status->store_failures,
                "Failed attempts to store an incident.");
    print_value(out, "worker_deaths_total", status->worker_deaths,
                "Workers that crashed or were killed.");
    print_counts(out, "on_incident_total", "result", &status->on_incident,
                 "Incidents for which on_incident was due.");
    print_value(out, "kernel_log_followed", status->kernel_log_followed,
                "1 while the kernel log is read.");
    print_value(out, "kernel_log_overruns_total", status->kernel_log_overruns,
                "Times that the kernel overwrote records before they were read.");
    print_heading(out, "gpu_faults_total", "Faults that a GPU driver has logged.");
    for (size_t i = 0; i < status->gpu_fault_count; i++) {
        const struct gpu_fault_status *each = &status->gpu_faults[i];
        fprintf(out,
                "afterlog_gpu_faults_total{driver=\"%s\",device=\"%s\",code=\"%s\",blame=\"%s\","
                "recovery=\"%s\"} "
                "%" PRIu64 "\n",
                each->driver, each->device, each->code, each->blame, each->recovery, each->count);
    }
}

static char *render(const struct collector *collector) {
    auto_status struct status status = status_of(collector, (uid_t)-1);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        xmalloc_failed(0);
    print_value(out, "up", collector->state != COLLECTOR_LEAVING,
                "1 while the collector runs, and 0 once it has been stopped.");
    print_status(out, &status);
    fclose(out);
    return text;
}

/* The folder is often node_exporter's own, where the service's root may not write. */
static void become_owner_of_folder(const char *path) {
    auto_free char *copy = xstrdup(path);
    struct stat folder;
    if (geteuid() == 0 && stat(dirname(copy), &folder) == 0)
        identity_assume(&(struct identity){.uid = folder.st_uid, .gid = folder.st_gid});
}

/* Renamed into place, as node_exporter may read at any time. It ignores the other name. */
static int replace_file(const char *path, const char *text) {
    become_owner_of_folder(path);
    auto_free char *aside = concat(path, ".new", NULL);
    unlink(aside);
    int fd = open(aside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd < 0 || dprintf(fd, "%s", text) < 0 || close(fd) < 0 || rename(aside, path) < 0 ? errno
                                                                                             : 0;
}

static void note_result(struct metrics *metrics, int error) {
    if (error && error != metrics->error)
        complain("cannot write the metrics to %s: %s", metrics->collector->config->metrics_file,
                 strerror(error));
    metrics->error = error;
    metrics->is_stale |= error != 0;
}

static void on_written(void *context, int status) {
    struct metrics *metrics = context;
    sd_event_get_iteration(metrics->collector->event, &metrics->own_turn);
    note_result(metrics, WIFEXITED(status) ? WEXITSTATUS(status) : ETIMEDOUT);
}

static void on_timer(void *context) {
    struct metrics *metrics = context;
    sd_event_get_iteration(metrics->collector->event, &metrics->own_turn);
}

static void write_if_changed(struct metrics *metrics) {
    const struct collector *collector = metrics->collector;
    auto_free char *text = render(collector);
    auto_free char *before = metrics->written;
    metrics->written = concat(collector->config->metrics_file, text, NULL);
    metrics->is_stale = false;
    metrics->wrote_last = collector->state == COLLECTOR_LEAVING;
    if (before && !metrics->error && strcmp(before, metrics->written) == 0)
        return;
    pid_t pid = subprocess_fork(&metrics->writer, collector->event, WRITE_TIMEOUT_MS, NULL, 0);
    if (pid == 0)
        _exit(replace_file(collector->config->metrics_file, text));
    if (pid < 0)
        note_result(metrics, -pid);
}

void metrics_advance(struct metrics *metrics) {
    if (!metrics)
        return;
    const struct collector *collector = metrics->collector;
    uint64_t turn = 0;
    sd_event_get_iteration(collector->event, &turn);
    metrics->is_stale |= turn != metrics->own_turn;
    metrics->is_stale |= collector->state == COLLECTOR_LEAVING;
    if (!*collector->config->metrics_file || !metrics->is_stale || metrics->writer.pid ||
        metrics->wrote_last)
        return;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns >= metrics->next_look_ns || collector->state == COLLECTOR_LEAVING) {
        metrics->next_look_ns =
            now_ns + (int64_t)collector->config->metrics_interval_ms * NS_PER_MS;
        write_if_changed(metrics);
    } else if (!metrics->timer.source) {
        timer_arm(collector->event, &metrics->timer, metrics->next_look_ns - now_ns, on_timer,
                  metrics);
    }
}

bool metrics_are_due(const struct metrics *metrics) {
    if (!metrics)
        return false;
    if (metrics->writer.pid)
        return !metrics->writer.is_late;
    return *metrics->collector->config->metrics_file && !metrics->wrote_last;
}

struct metrics *metrics_new(struct collector *collector) {
    struct metrics *metrics = xmalloc(sizeof *metrics);
    *metrics = (struct metrics){.collector = collector,
                                .writer = {.on_end = on_written, .context = metrics},
                                .is_stale = true};
    return metrics;
}

void metrics_free(struct metrics *metrics) {
    if (!metrics)
        return;
    subprocess_done(&metrics->writer);
    timer_cancel(&metrics->timer);
    free(metrics->written);
    free(metrics);
}
