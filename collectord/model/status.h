/* What a collector says of itself, for `afterlog status` and the metrics. */
#pragma once

#include "collectord/model/record.h"

/* Counts by name, since the collector may know names that the command does not. */
struct counts {
    struct count {
        const char *name;
        uint64_t value;
    } items[32];
    size_t length;
};

struct store_status {
    const char *dir;
    uint64_t incidents;
    uint64_t bytes;
    struct optional free_bytes;
    const char *error; /* why it cannot be read or pruned */
};

/* A limit of 0 is none. */
struct retention_status {
    uint64_t max_age_ms;
    uint64_t max_size;
    uint64_t max_incidents;
    uint64_t max_size_per_user;
    uint64_t keep_free;
    const char *when_full;
};

struct gpu_fault_status {
    const char *driver;
    const char *device;
    const char *code;
    const char *blame;
    const char *recovery;
    uint64_t count;
};

struct user_status {
    uint64_t uid;
    uint64_t clients;
    uint64_t incidents;
    uint64_t bytes;
    uint64_t refused;
    const char *error; /* why their incidents cannot be stored */
};

/* The collector lends its texts as they are, or NULL. Once decoded they are escaped, or "". */
struct status {
    void *stored; /* the JSON that it was decoded from, which owns its texts; or NULL */
    const char *version;
    uint64_t pid;
    int64_t started_ns;
    const char *socket;
    uint64_t memory_bytes;
    uint64_t clients;
    uint64_t unsaved;
    uint64_t shared_memory_bytes;
    struct store_status store;
    struct retention_status retention;
    struct counts saved;       /* by reason */
    struct counts deleted;     /* by limit */
    struct counts refused;     /* by cause */
    struct counts on_incident; /* by result */
    uint64_t store_failures;
    uint64_t worker_deaths;
    bool reload_failed;
    bool kernel_log_followed;
    uint64_t kernel_log_overruns;
    struct gpu_fault_status *gpu_faults;
    size_t gpu_fault_count;
    struct user_status *users;
    size_t user_count;
};

void status_done(struct status *status);
#define auto_status __attribute__((cleanup(status_done)))

/* The caller frees the JSON text. NULL if memory is short. */
char *status_encode(struct status *status);
/* False, and `out` is untouched, if it is no JSON. */
bool status_decode(const char *packet, size_t size, struct status *out);

/* Does nothing for a NULL name. */
void counts_add(struct counts *counts, const char *name, uint64_t value);
/* 0 for a name that is not there. */
uint64_t counts_get(const struct counts *counts, const char *name);
