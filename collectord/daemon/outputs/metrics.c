#include "collectord/daemon/outputs/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/identity.h"
#include "collectord/base/memory.h"
#include "collectord/base/subprocess.h"
#include "collectord/daemon/outputs/status.h"
#include "collectord/model/json_values.h"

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

/* A family whose value in the status is an object has one series for each of its keys. */
static const struct family {
    const char *name;
    const char *section;
    const char *key;
    const char *label;
    const char *help;
} families[] = {
    {"clients", NULL, "clients", NULL, "Running processes that are recorded."},
    {"shared_memory_bytes", NULL, "shared_memory_bytes", NULL,
     "Shared memory of recorded processes."},
    {"memory_bytes", NULL, "memory_bytes", NULL, "Resident memory of the collector."},
    {"store_incidents", "store", "incidents", NULL, "Incidents in the store."},
    {"store_bytes", "store", "bytes", NULL, "Size of the incidents in the store."},
    {"store_free_bytes", "store", "free_bytes", NULL,
     "Free space on the file system of the store."},
    {"unsaved_processes", NULL, "unsaved", NULL,
     "Ended processes that wait for a store that cannot be written."},
    {"reload_failed", NULL, "reload_failed", NULL, "1 if the last reload was refused."},
    {"incidents_saved_total", NULL, "saved", "reason", "Incidents saved."},
    {"incidents_deleted_total", NULL, "deleted", "limit", "Incidents deleted by retention."},
    {"refusals_total", NULL, "refused", "cause", "Incidents, processes and messages refused."},
    {"store_failures_total", NULL, "store_failures", NULL, "Failed attempts to store an incident."},
    {"worker_deaths_total", NULL, "worker_deaths", NULL, "Workers that crashed or were killed."},
    {"on_incident_total", NULL, "on_incident", "result",
     "Incidents for which on_incident was due."},
    {"kernel_log_followed", NULL, "kernel_log_followed", NULL, "1 while the kernel log is read."},
    {"kernel_log_overruns_total", NULL, "kernel_log_overruns", NULL,
     "Times that the kernel overwrote records before they were read."},
};

static void print_heading(FILE *out, const char *name, const char *help) {
    fprintf(out, "# HELP afterlog_%s %s\n# TYPE afterlog_%s %s\n", name, help, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

static void print_family(FILE *out, const struct family *family, const json_t *status) {
    json_t *value = json_object_get(
        family->section ? json_object_get(status, family->section) : status, family->key);
    if (json_is_null(value))
        return;
    print_heading(out, family->name, family->help);
    if (!family->label)
        fprintf(out, "afterlog_%s %lld\n", family->name,
                json_integer_value(value) + json_is_true(value));
    const char *key;
    const json_t *count;
    json_object_foreach (value, key, count) {
        fprintf(out, "afterlog_%s{%s=\"%s\"} %lld\n", family->name, family->label, key,
                json_integer_value(count));
    }
}

static void print_gpu_faults(FILE *out, const json_t *counts) {
    print_heading(out, "gpu_faults_total", "Faults that a GPU driver has logged.");
    size_t index;
    const json_t *each;
    json_array_foreach (counts, index, each) {
        fprintf(out,
                "afterlog_gpu_faults_total{driver=\"%s\",device=\"%s\",code=\"%s\",blame=\"%s\"} "
                "%lld\n",
                member_text(each, "driver"), member_text(each, "device"), member_text(each, "code"),
                member_text(each, "blame"), member_integer(each, "count"));
    }
}

static char *render(const struct collector *collector) {
    json_auto_t *status = status_new(collector, (uid_t)-1);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        xmalloc_failed(0);
    print_heading(out, "up", "1 while the collector runs, and 0 once it has been stopped.");
    fprintf(out, "afterlog_up %d\n", collector->state != COLLECTOR_LEAVING);
    for (size_t i = 0; i < ARRAY_SIZE(families); i++)
        print_family(out, &families[i], status);
    print_gpu_faults(out, json_object_get(status, "gpu_faults"));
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
