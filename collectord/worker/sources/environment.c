#include "collectord/worker/sources/environment.h"

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "collectord/worker/summary.h"
#include "shm/job/environment.h"

#define NAMED_OMISSIONS_MAX 3

static void add_entries(json_t *summary, const struct chunk_view *view, const char *list) {
    struct environment_chunk chunk;
    memcpy(&chunk, view->data, sizeof chunk);
    size_t size =
        min_size(chunk.size, min_size(view->size - sizeof chunk, ENVIRONMENT_ENTRIES_MAX));
    auto_free char *entries = xmemdup(view->data + sizeof chunk, size, size + 1);
    json_t *variables = json_object_get(summary, "environment");
    size_t named = 0;
    size_t unnamed = chunk.omitted;
    for (char *entry = entries, *end; (end = strchr(entry, '\0')) < entries + size;
         entry = end + 1) {
        char *value = entry;
        const char *name = strsep(&value, "=");
        if (!*name || !environment_list_has(list, name, strlen(name)))
            continue;
        json_auto_t *key = json_text(name);
        /* Of two with one name, getenv() finds the first. */
        if (json_object_get(variables, json_string_value(key)))
            continue;
        if (value)
            json_object_set_new(variables, json_string_value(key),
                                *value ? json_text(value) : json_string(""));
        else if (named++ < NAMED_OMISSIONS_MAX)
            summary_add_note(summary, "the variable %s did not fit in shared memory", name);
        else
            unnamed++;
    }
    if (unnamed && *list)
        summary_add_note(summary, "%zu other variables did not fit in shared memory", unnamed);
}

void summary_set_environment(json_t *summary, const struct segment_reader *reader,
                             const char *list) {
    json_object_set_new(summary, "environment", json_object());
    for (struct chunk_view chunk = {0}; list && segment_reader_next(reader, &chunk);) {
        if (chunk.kind == CHUNK_ENVIRONMENT) {
            add_entries(summary, &chunk, list);
            return;
        }
    }
}
