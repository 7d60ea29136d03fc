#include "collectord/model/status.h"

#include <string.h>

#include "collectord/base/memory.h"
#include "collectord/model/codec.h"

void counts_add(struct counts *counts, const char *name, uint64_t value) {
    if (name && counts->length < ARRAY_SIZE(counts->items))
        counts->items[counts->length++] = (struct count){name, value};
}

uint64_t counts_get(const struct counts *counts, const char *name) {
    for (size_t i = 0; i < counts->length; i++)
        if (strcmp(counts->items[i].name, name) == 0)
            return counts->items[i].value;
    return 0;
}

/* A JSON object that is being read or written, so that each key is named once for both ways. */
struct coder {
    json_t *json;
    bool reads;
};

/* Takes `value` over. Returns the key's value, whether it was there or has just been written. */
static json_t *member(struct coder coder, const char *key, json_t *value) {
    if (coder.reads)
        json_decref(value);
    else
        json_object_set_new(coder.json, key, value);
    return json_object_get(coder.json, key);
}

static void number(struct coder coder, const char *key, uint64_t *value) {
    *value = (uint64_t)json_integer_value(member(coder, key, json_integer((json_int_t)*value)));
}

static void limit(struct coder coder, const char *key, uint64_t *value) {
    *value = (uint64_t)json_integer_value(
        member(coder, key, json_integer_if(*value, (json_int_t)*value)));
}

static void flag(struct coder coder, const char *key, bool *value) {
    const json_t *json = member(coder, key, json_boolean(*value));
    *value = json_is_true(json);
}

static void text(struct coder coder, const char *key, const char **value) {
    member(coder, key, json_text(*value));
    if (coder.reads)
        *value = json_string_value(json_object_get(coder.json, key)) ?: "";
}

static void counts(struct coder coder, const char *key, struct counts *value) {
    json_t *object = member(coder, key, json_object());
    for (size_t i = 0; i < value->length; i++)
        json_object_set_new(object, value->items[i].name, json_count(value->items[i].value));
    const char *name;
    const json_t *count;
    json_object_foreach (coder.reads ? object : NULL, name, count) {
        counts_add(value, name, (uint64_t)json_integer_value(count));
    }
}

static struct coder part(struct coder coder, const char *key) {
    return (struct coder){member(coder, key, json_object()), coder.reads};
}

/* An array, with `count` empty objects if it is being written. */
static json_t *list(struct coder coder, const char *key, size_t count) {
    json_t *array = json_array();
    while (count--)
        json_array_append_new(array, json_object());
    return member(coder, key, array);
}

static void code_store(struct coder coder, struct store_status *store) {
    text(coder, "dir", &store->dir);
    number(coder, "incidents", &store->incidents);
    number(coder, "bytes", &store->bytes);
    const json_t *room = member(coder, "free_bytes",
                                json_integer_if(store->free_bytes.known, store->free_bytes.value));
    store->free_bytes = optional_if(json_is_integer(room), json_integer_value(room));
    text(coder, "error", &store->error);
}

static void code_retention(struct coder coder, struct retention_status *retention) {
    limit(coder, "max_age_ms", &retention->max_age_ms);
    limit(coder, "max_size", &retention->max_size);
    limit(coder, "max_incidents", &retention->max_incidents);
    limit(coder, "max_size_per_user", &retention->max_size_per_user);
    limit(coder, "keep_free", &retention->keep_free);
    text(coder, "when_full", &retention->when_full);
}

static void code_gpu_fault(struct coder coder, struct gpu_fault_status *fault) {
    text(coder, "driver", &fault->driver);
    text(coder, "device", &fault->device);
    text(coder, "code", &fault->code);
    text(coder, "blame", &fault->blame);
    text(coder, "recovery", &fault->recovery);
    number(coder, "count", &fault->count);
}

static void code_user(struct coder coder, struct user_status *user) {
    number(coder, "uid", &user->uid);
    number(coder, "clients", &user->clients);
    number(coder, "incidents", &user->incidents);
    number(coder, "bytes", &user->bytes);
    number(coder, "refused", &user->refused);
    text(coder, "error", &user->error);
}

static void code_status(struct coder coder, struct status *status) {
    text(coder, "version", &status->version);
    number(coder, "pid", &status->pid);
    member(coder, "started", json_time(status->started_ns));
    status->started_ns =
        stored_time_ns(json_string_value(json_object_get(coder.json, "started")) ?: "");
    text(coder, "socket", &status->socket);
    number(coder, "memory_bytes", &status->memory_bytes);
    number(coder, "clients", &status->clients);
    number(coder, "unsaved", &status->unsaved);
    number(coder, "shared_memory_bytes", &status->shared_memory_bytes);
    code_store(part(coder, "store"), &status->store);
    code_retention(part(coder, "retention"), &status->retention);
    counts(coder, "saved", &status->saved);
    counts(coder, "deleted", &status->deleted);
    counts(coder, "refused", &status->refused);
    counts(coder, "on_incident", &status->on_incident);
    number(coder, "store_failures", &status->store_failures);
    number(coder, "worker_deaths", &status->worker_deaths);
    flag(coder, "reload_failed", &status->reload_failed);
    flag(coder, "kernel_log_followed", &status->kernel_log_followed);
    number(coder, "kernel_log_overruns", &status->kernel_log_overruns);
    const json_t *faults = list(coder, "gpu_faults", status->gpu_fault_count);
    for (size_t i = 0; i < json_array_size(faults); i++)
        code_gpu_fault((struct coder){json_array_get(faults, i), coder.reads},
                       coder.reads ? array_push(status->gpu_faults, status->gpu_fault_count)
                                   : &status->gpu_faults[i]);
    const json_t *users = list(coder, "users", status->user_count);
    for (size_t i = 0; i < json_array_size(users); i++)
        code_user((struct coder){json_array_get(users, i), coder.reads},
                  coder.reads ? array_push(status->users, status->user_count) : &status->users[i]);
}

char *status_encode(struct status *status) {
    json_auto_t *json = json_object();
    code_status((struct coder){json, false}, status);
    return json_dumps(json, JSON_COMPACT);
}

bool status_decode(const char *packet, size_t size, struct status *out) {
    json_t *json = json_loadb(packet, size, 0, NULL);
    if (!json)
        return false;
    *out = (struct status){.stored = json};
    code_status((struct coder){json, true}, out);
    return true;
}

void status_done(struct status *status) {
    json_decref(status->stored);
    free(status->gpu_faults);
    free(status->users);
}
