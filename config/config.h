/* The collector's settings. config/afterlog.ini documents each key. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "config/reasons.h"
#include "shm/format/message.h"

#define DEFAULT_CONFIG "/etc/afterlog/afterlog.ini"
#define DEFAULT_KERNEL_LOG "/dev/kmsg"
#define HOST_MARK "%h"
#define DEFAULT_STORE "/var/lib/afterlog"

enum when_full {
    WHEN_FULL_DELETE_OLDEST,
    WHEN_FULL_REFUSE_NEW,
    WHEN_FULL_COUNT,
};

extern const char *const when_full_names[WHEN_FULL_COUNT];

struct config {
    char socket[SOCKET_PATH_SIZE];
    uint64_t crash_timeout_ms;
    uint64_t symbolize_timeout_ms;
    char kernel_log[PATH_MAX]; /* empty: none */
    uint64_t store_timeout_ms;
    char dir[PATH_MAX];         /* with this host's name in place of %h */
    char dir_pattern[PATH_MAX]; /* with the %h */
    uint32_t saved_reasons;     /* a bit for each enum reason */
    char environment[ENVIRONMENT_LIST_SIZE];

    char on_incident[PATH_MAX]; /* words, each ended by NUL, then an empty one */
    uint64_t on_incident_timeout_ms;
    char metrics_file[PATH_MAX]; /* empty: none */
    char metrics_file_pattern[PATH_MAX];
    uint64_t metrics_interval_ms;

    uint64_t max_clients_per_user;
    uint64_t max_incidents_per_minute;
    uint64_t max_segment_size;
    uint64_t max_unsaved_size;
    uint64_t max_workers_per_user;
    uint64_t max_urgent_workers_per_user;
    uint64_t max_worker_memory;

    /* For each of these, 0 is no limit. */
    uint64_t max_age_ms;
    uint64_t max_size;
    uint64_t max_incidents;
    uint64_t max_size_per_user;
    uint64_t keep_free;
    enum when_full when_full;
};

/* With this host's name in place of each HOST_MARK. */
void text_append_for_host(struct text *text, const char *pattern);

void config_init(struct config *config);

/*
 * The defaults, then `path`, then the drop-ins beside it. NULL is DEFAULT_CONFIG, which may be
 * missing. On failure `config` is untouched, and `error` names the file, the line and the cause.
 */
int config_load(struct config *config, const char *path, struct text *error);

typedef void config_remark(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints what config_load() would give, as an INI file. `remark` gets what may be a mistake. */
int config_check(const char *path, FILE *out, config_remark *remark, struct text *error);
