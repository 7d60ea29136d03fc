#include "collectord/daemon/monitors/fault_counts.h"

/* Else each entry names this file as its source. */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <syslog.h>
#include <systemd/sd-journal.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/model/gpu_fault_list.h"

#define FAULT_MESSAGE_ID "MESSAGE_ID=9d0c6b1e7a5f4c38b2e41f6a83d7c590"
#define PREFIX "AFTERLOG_GPU_FAULT_"

/* Past these, only driver, blame and recovery are told apart. The difference is kept for the
 * hardware. */
#define SERIES_MAX 128
#define SERIES_MAX_WITH_HARDWARE 192
#define OTHER "other"

struct fault_series {
    enum gpu_driver driver;
    enum blame blame;
    enum recovery recovery;
    char device[GPU_FAULT_NAME_SIZE];
    char code[GPU_FAULT_NAME_SIZE];
    uint64_t count;
    int64_t last_ns;
};

struct fault_counts {
    struct fault_series *series;
    size_t count;
};

extern const struct monitor fault_count_monitor;

static struct fault_counts *counts_of(const struct collector *collector) {
    return MONITOR_STATE(collector, fault_count_monitor, struct fault_counts);
}

static struct fault_series *find(const struct fault_counts *counts,
                                 const struct fault_series *wanted) {
    for (size_t i = 0; i < counts->count; i++) {
        struct fault_series *each = &counts->series[i];
        if (each->driver == wanted->driver && each->blame == wanted->blame &&
            each->recovery == wanted->recovery && strcmp(each->code, wanted->code) == 0 &&
            strcmp(each->device, wanted->device) == 0)
            return each;
    }
    return NULL;
}

static struct fault_series *find_or_add(struct fault_counts *counts, struct fault_series wanted) {
    struct fault_series *series = find(counts, &wanted);
    size_t limit = wanted.blame == BLAME_HARDWARE || wanted.recovery >= RECOVERY_RESET
                       ? SERIES_MAX_WITH_HARDWARE
                       : SERIES_MAX;
    if (!series && counts->count >= limit) {
        wanted =
            (struct fault_series){wanted.driver, wanted.blame, wanted.recovery, OTHER, OTHER, 0, 0};
        series = find(counts, &wanted);
    }
    if (!series) {
        series = array_push(counts->series, counts->count);
        *series = wanted;
    }
    return series;
}

static void log_fault(const struct fault_series *labels, const struct gpu_fault_kind *kind) {
    bool is_hardware = kind->blame == BLAME_HARDWARE;
    auto_free char *line =
        string_printf("%s on GPU %s: %s: %s; %s", is_hardware ? "hardware fault" : "fault",
                      labels->device, labels->code, kind->meaning, kind->action);
    if (!logs_to_journal()) {
        complain("%s", line);
        return;
    }
    sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", is_hardware ? LOG_ERR : LOG_WARNING,
                    FAULT_MESSAGE_ID, PREFIX "DRIVER=%s", driver_names[labels->driver],
                    PREFIX "DEVICE=%s", labels->device, PREFIX "CODE=%s", labels->code,
                    PREFIX "BLAME=%s", blame_names[kind->blame], PREFIX "ACTION=%s", kind->action,
                    PREFIX "RECOVERY=%s", recovery_names[kind->recovery], NULL);
}

void fault_counts_add(struct collector *collector, const struct gpu_fault *fault) {
    const struct gpu_fault_kind *kind = gpu_fault_kind(fault);
    struct fault_series labels = {
        .driver = fault->driver, .blame = kind->blame, .recovery = kind->recovery};
    gpu_device_name(fault->device, labels.device);
    gpu_fault_code_name(fault, labels.code);
    struct fault_series *series = find_or_add(counts_of(collector), labels);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    bool is_news = !series->count || now_ns - series->last_ns >= GPU_FAULT_BURST_NS;
    series->count++;
    series->last_ns = now_ns;
    if (is_news &&
        (kind->blame == BLAME_HARDWARE || kind->hits_device || kind->recovery >= RECOVERY_RESET) &&
        !collector->is_quiet)
        log_fault(&labels, kind);
}

static void add_status(const struct collector *collector, struct status *status) {
    const struct fault_counts *counts = counts_of(collector);
    for (size_t i = 0; i < counts->count; i++) {
        const struct fault_series *each = &counts->series[i];
        *array_push(status->gpu_faults, status->gpu_fault_count) = (struct gpu_fault_status){
            driver_names[each->driver],     each->device, each->code, blame_names[each->blame],
            recovery_names[each->recovery], each->count};
    }
}

static void done(struct collector *collector) {
    free(counts_of(collector)->series);
}

const struct monitor fault_count_monitor = {.add_status = add_status, .done = done};
