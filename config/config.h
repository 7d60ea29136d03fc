/* The collector's settings. config/afterlog.ini documents each key. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "config/reasons.h"
#include "shm/message.h"

#define DEFAULT_STORE "/var/lib/afterlog"

enum when_full {
    WHEN_FULL_DELETE_OLDEST,
    WHEN_FULL_REFUSE_NEW,
};

struct config {
    char socket[SOCKET_PATH_SIZE];
    uint64_t crash_timeout_ms;
    uint64_t symbolize_timeout_ms;
    uint64_t store_timeout_ms;
    char dir[PATH_MAX];     /* with this host's name in place of %h */
    uint32_t saved_reasons; /* a bit for each enum reason */

    char on_incident[PATH_MAX]; /* words, each ended by NUL, then an empty one */
    uint64_t on_incident_timeout_ms;
    char metrics_file[PATH_MAX]; /* empty: none */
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
    bool sets_retention;
};

void config_init(struct config *config);

/* On failure `config` is untouched, and `error` names the file, the line and the cause. */
int config_read(struct config *config, const char *path, struct text *error);
