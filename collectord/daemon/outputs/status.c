#include "collectord/daemon/outputs/status.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/daemon/accounts.h"
#include "collectord/daemon/clients.h"
#include "collectord/daemon/monitors/fault_counts.h"
#include "collectord/daemon/monitors/kernel_log.h"
#include "collectord/model/json_values.h"
#include "collectord/retention/scheduler.h"
#include "collectord/store/folders.h"

/* So that the answer fits in one packet. */
#define USERS_MAX 500

static const char *const hook_results[HOOK_RESULT_COUNT] = {[HOOK_SUCCEEDED] = "succeeded",
                                                            [HOOK_FAILED] = "failed",
                                                            [HOOK_TIMED_OUT] = "timed_out",
                                                            [HOOK_SKIPPED] = "skipped"};

static json_t *json_counts(const char *const *names, const uint64_t *counts, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        if (names[i])
            json_object_set_new(object, names[i], json_integer((json_int_t)counts[i]));
    return object;
}

static json_t *json_limit(uint64_t limit) {
    return json_integer_if(limit, (json_int_t)limit);
}

static json_t *json_error(int error) {
    return json_text(error ? store_error_text(error) : NULL);
}

static json_t *json_retention(const struct config *config) {
    return json_pack(
        "{so so so so so ss}", "max_age_ms", json_limit(config->max_age_ms), "max_size",
        json_limit(config->max_size), "max_incidents", json_limit(config->max_incidents),
        "max_size_per_user", json_limit(config->max_size_per_user), "keep_free",
        json_limit(config->keep_free), "when_full", when_full_names[config->when_full]);
}

static json_t *json_store(const struct collector *collector) {
    const struct store_index *store_index = retention_store_index(collector->retention);
    struct usage usage = store_index_usage(store_index);
    return json_pack(
        "{so sI sI so so}", "dir", json_text(collector->config->dir), "incidents",
        (json_int_t)usage.count, "bytes", (json_int_t)usage.size, "free_bytes",
        json_integer_if(store_index->free_bytes != UINT64_MAX, (json_int_t)store_index->free_bytes),
        "error", json_error(retention_error(collector->retention)));
}

/* NULL for one that `viewer` may not see. */
static json_t *row_of(json_t *rows, uid_t uid, uid_t viewer) {
    auto_free char *key = string_printf("%u", uid);
    if (!json_object_get(rows, key) &&
        (viewer == uid || (viewer == 0 && json_object_size(rows) < USERS_MAX)))
        json_object_set_new(rows, key,
                            json_pack("{sI si si si si sn}", "uid", (json_int_t)uid, "clients", 0,
                                      "incidents", 0, "bytes", 0, "refused", 0, "error"));
    return json_object_get(rows, key);
}

static void set_number(json_t *object, const char *key, uint64_t number) {
    json_object_set_new(object, key, json_integer((json_int_t)number));
}

static json_t *json_users(const struct collector *collector, uid_t viewer) {
    json_auto_t *rows = json_object();
    const struct account *user;
    LIST_FOREACH (user, &collector->users, link) {
        uint64_t refused = account_refusals(user);
        json_t *row = user->client_count || refused || user->store_error
                          ? row_of(rows, user->uid, viewer)
                          : NULL;
        if (!row)
            continue;
        set_number(row, "clients", user->running_count);
        set_number(row, "refused", refused);
        json_object_set_new(row, "error", json_error(user->store_error));
    }
    const struct store_index *store_index = retention_store_index(collector->retention);
    for (size_t i = 0; i < store_index->count; i++) {
        struct usage usage = user_index_usage(store_index->user_indexs[i]);
        json_t *row = usage.count ? row_of(rows, store_index->user_indexs[i]->uid, viewer) : NULL;
        set_number(row, "incidents", usage.count);
        set_number(row, "bytes", usage.size);
    }
    json_t *users = json_array();
    const char *key;
    json_t *row;
    json_object_foreach (rows, key, row) {
        json_array_append(users, row);
    }
    return users;
}

static void add_clients(json_t *status, const struct collector *collector) {
    uint64_t running = 0;
    uint64_t unsaved = 0;
    uint64_t shared_bytes = 0;
    const struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        struct stat file;
        running += !client_has_ended(client);
        unsaved += client_has_ended(client) && client->user->store_error;
        shared_bytes += fstat(client->segment.fd, &file) == 0 ? (uint64_t)file.st_blocks * 512 : 0;
    }
    set_number(status, "clients", running);
    set_number(status, "unsaved", unsaved);
    set_number(status, "shared_memory_bytes", shared_bytes);
}

static uint64_t own_memory_bytes(const struct collector *collector) {
    char text[STATUS_SIZE];
    read_text(text, sizeof text, "/proc/%d/status", collector->pid);
    return strtoull(status_field(text, "VmRSS"), NULL, 10) << 10;
}

json_t *status_new(const struct collector *collector, uid_t viewer) {
    const struct counters *counters = &collector->counters;
    json_t *status =
        json_pack("{ss si so so}", "version", AFTERLOG_VERSION, "pid", collector->pid, "started",
                  json_time(collector->started_ns), "socket", json_text(collector->config->socket));
    set_number(status, "memory_bytes", own_memory_bytes(collector));
    add_clients(status, collector);
    json_object_set_new(status, "store", json_store(collector));
    json_object_set_new(status, "retention", json_retention(collector->config));
    json_object_set_new(status, "saved", json_counts(reason_names, counters->saved, REASON_COUNT));
    uint64_t evicted[LIMIT_COUNT];
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        evicted[limit] = retention_eviction_count(collector->retention, limit);
    json_object_set_new(status, "deleted", json_counts(limit_names, evicted, LIMIT_COUNT));
    json_object_set_new(status, "refused",
                        json_counts(refusal_names, counters->refused, REFUSAL_COUNT));
    json_object_set_new(status, "on_incident",
                        json_counts(hook_results, counters->hooks, HOOK_RESULT_COUNT));
    set_number(status, "store_failures", counters->store_failures);
    set_number(status, "worker_deaths", counters->worker_deaths);
    json_object_set_new(status, "reload_failed", json_boolean(collector->reload_failed));
    json_object_set_new(status, "kernel_log_followed",
                        json_boolean(kernel_log_is_followed(collector)));
    set_number(status, "kernel_log_overruns", kernel_log_overruns(collector));
    json_object_set_new(status, "gpu_faults", fault_counts_json(collector));
    json_object_set_new(status, "users", json_users(collector, viewer));
    return status;
}

void status_send(const struct collector *collector, uid_t viewer, int socket) {
    json_auto_t *status = status_new(collector, viewer);
    auto_free char *text = json_dumps(status, JSON_COMPACT);
    if (text)
        send(socket, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
}
