#include "config/keys.h"

#include "shm/base/util.h"

#define FIELD(name) offsetof(struct config, name), sizeof(((struct config *)0)->name)

const struct key config_keys[] = {
    {"collector", "socket", DEFAULT_SOCKET_PATH, VALUE_SOCKET, FIELD(socket), 0, 0, NULL},
    {"collector", "crash_timeout", "5s", VALUE_DURATION, FIELD(crash_timeout_ms), 0, 600000,
     "at most 10min"},
    {"collector", "symbolize_timeout", "30s", VALUE_DURATION, FIELD(symbolize_timeout_ms), 1,
     3600000, "from 1ms to 1h"},
    {"collector", "on_incident", "", VALUE_COMMAND, FIELD(on_incident), 0, 0, NULL},
    {"collector", "on_incident_timeout", "30s", VALUE_DURATION, FIELD(on_incident_timeout_ms), 1,
     86400000, "from 1ms to 1d"},
    {"collector", "kernel_log", DEFAULT_KERNEL_LOG, VALUE_OPTIONAL_PATH, FIELD(kernel_log), 0, 0,
     NULL},
    {"store", "dir", DEFAULT_STORE, VALUE_STORE, FIELD(dir_pattern), 0, 0, NULL},
    {"store", "timeout", "2min", VALUE_DURATION, FIELD(store_timeout_ms), 1, 3600000,
     "from 1ms to 1h"},
    {"store", "reasons", "all", VALUE_REASONS, FIELD(saved_reasons), 0, 0, NULL},
    {"store", "environment", DEFAULT_ENVIRONMENT_LIST, VALUE_ENVIRONMENT, FIELD(environment), 0, 0,
     NULL},
    {"limits", "max_clients_per_user", "4096", VALUE_COUNT, FIELD(max_clients_per_user), 1, 0,
     "at least 1"},
    {"limits", "max_incidents_per_minute", "4000", VALUE_COUNT, FIELD(max_incidents_per_minute), 2,
     1000000, "from 2 to 1000000"},
    {"limits", "max_segment_size", "4G", VALUE_SIZE, FIELD(max_segment_size), 1 << 20,
     UINT64_C(4) << 30, "from 1M to 4G"},
    {"limits", "max_unsaved_size", "256M", VALUE_SIZE, FIELD(max_unsaved_size), 0, 0, NULL},
    {"limits", "max_workers_per_user", "4", VALUE_COUNT, FIELD(max_workers_per_user), 1, 1024,
     "from 1 to 1024"},
    {"limits", "max_urgent_workers_per_user", "128", VALUE_COUNT,
     FIELD(max_urgent_workers_per_user), 1, 4096, "from 1 to 4096"},
    {"limits", "max_worker_memory", "16G", VALUE_SIZE, FIELD(max_worker_memory), 64 << 20, 0,
     "at least 64M"},
    {"retention", "max_age", "14d", VALUE_DURATION, FIELD(max_age_ms), 0, 0, NULL},
    {"retention", "max_size", "10G", VALUE_SIZE, FIELD(max_size), 0, 0, NULL},
    {"retention", "max_incidents", "10000", VALUE_COUNT, FIELD(max_incidents), 0, 0, NULL},
    {"retention", "max_size_per_user", "2G", VALUE_SIZE, FIELD(max_size_per_user), 0, 0, NULL},
    {"retention", "keep_free", "1G", VALUE_SIZE, FIELD(keep_free), 0, 0, NULL},
    {"retention", "when_full", "delete-oldest", VALUE_WHEN_FULL, FIELD(when_full), 0, 0, NULL},
    {"metrics", "file", "", VALUE_METRICS_FILE, FIELD(metrics_file_pattern), 0, 0, NULL},
    {"metrics", "interval", "5s", VALUE_DURATION, FIELD(metrics_interval_ms), 10, 86400000,
     "from 10ms to 1d"},
};

const size_t config_key_count = ARRAY_SIZE(config_keys);

_Static_assert(ARRAY_SIZE(config_keys) <= CONFIG_KEY_COUNT_MAX, "room for every key");
