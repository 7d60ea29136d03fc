/* The collector's settings. config/afterlog.ini documents each key. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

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
    char dir[PATH_MAX];

    uint64_t max_clients_per_user;
    uint64_t max_incidents_per_minute;
    uint64_t max_segment_size;
    uint64_t max_unsaved_size;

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
