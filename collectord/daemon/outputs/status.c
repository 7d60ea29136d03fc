#include "collectord/daemon/outputs/status.h"

#include <sys/socket.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/daemon/accounts.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/retention/scheduler.h"
#include "collectord/store/folders.h"

/* So that the answer fits in one packet. */
#define USERS_MAX 500

static const char *const hook_results[HOOK_RESULT_COUNT] = {[HOOK_SUCCEEDED] = "succeeded",
                                                            [HOOK_FAILED] = "failed",
                                                            [HOOK_TIMED_OUT] = "timed_out",
                                                            [HOOK_SKIPPED] = "skipped"};

static const char *error_text(int error) {
    return error ? store_error_text(error) : NULL;
}

static struct store_status store_status_of(const struct collector *collector) {
    const struct store_index *index = retention_store_index(collector->retention);
    struct usage usage = store_index_usage(index);
    return (struct store_status){
        .dir = collector->config->dir,
        .incidents = usage.count,
        .bytes = usage.size,
        .free_bytes = optional_if(index->free_bytes != UINT64_MAX, (int64_t)index->free_bytes),
        .error = error_text(retention_error(collector->retention))};
}

/* NULL for a user whom `viewer` may not see. */
static struct user_status *row_of(struct status *status, uid_t uid, uid_t viewer) {
    for (size_t i = 0; i < status->user_count; i++)
        if (status->users[i].uid == uid)
            return &status->users[i];
    if (viewer != uid && (viewer != 0 || status->user_count >= USERS_MAX))
        return NULL;
    struct user_status *row = array_push(status->users, status->user_count);
    row->uid = uid;
    return row;
}

static void add_users(struct status *status, const struct collector *collector, uid_t viewer) {
    struct user_status *row;
    const struct account *user;
    LIST_FOREACH (user, &collector->users, link) {
        uint64_t refused = account_refusals(user);
        if ((user->client_count || refused || user->store_error) &&
            (row = row_of(status, user->uid, viewer))) {
            row->clients = user->running_count;
            row->refused = refused;
            row->error = error_text(user->store_error);
        }
    }
    const struct store_index *index = retention_store_index(collector->retention);
    for (size_t i = 0; i < index->count; i++) {
        struct usage usage = user_index_usage(index->users[i]);
        if (usage.count && (row = row_of(status, index->users[i]->uid, viewer))) {
            row->incidents = usage.count;
            row->bytes = usage.size;
        }
    }
}

static void add_clients(struct status *status, const struct collector *collector) {
    const struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        status->clients += !client_has_ended(client);
        status->unsaved += client_has_ended(client) && client->user->store_error;
        status->shared_memory_bytes += allocated_size(client->segment.fd);
    }
}

static void add_counters(struct status *status, const struct collector *collector) {
    const struct counters *counters = &collector->counters;
    for (size_t i = 0; i < REASON_COUNT; i++)
        counts_add(&status->saved, reason_names[i], counters->saved[i]);
    for (enum limit i = 0; i < LIMIT_COUNT; i++)
        counts_add(&status->deleted, limit_names[i],
                   retention_eviction_count(collector->retention, i));
    for (size_t i = 0; i < REFUSAL_COUNT; i++)
        counts_add(&status->refused, refusal_names[i], counters->refused[i]);
    for (size_t i = 0; i < HOOK_RESULT_COUNT; i++)
        counts_add(&status->on_incident, hook_results[i], counters->hooks[i]);
    status->store_failures = counters->store_failures;
    status->worker_deaths = counters->worker_deaths;
}

static uint64_t own_memory_bytes(const struct collector *collector) {
    char text[STATUS_SIZE];
    read_text(text, sizeof text, "/proc/%d/status", collector->pid);
    return strtoull(status_field(text, "VmRSS"), NULL, 10) << 10;
}

struct status status_of(const struct collector *collector, uid_t viewer) {
    const struct config *config = collector->config;
    struct status status = {
        .version = AFTERLOG_VERSION,
        .pid = (uint64_t)collector->pid,
        .started_ns = collector->started_ns,
        .socket = config->socket,
        .memory_bytes = own_memory_bytes(collector),
        .store = store_status_of(collector),
        .retention = {config->max_age_ms, config->max_size, config->max_incidents,
                      config->max_size_per_user, config->keep_free,
                      when_full_names[config->when_full]},
        .reload_failed = collector->reload_failed,
    };
    add_clients(&status, collector);
    add_counters(&status, collector);
    add_users(&status, collector, viewer);
    MONITORS_TELL(add_status, collector, &status);
    return status;
}

void status_send(const struct collector *collector, uid_t viewer, int socket) {
    auto_status struct status status = status_of(collector, viewer);
    auto_free char *text = status_encode(&status);
    if (text)
        send(socket, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
}
