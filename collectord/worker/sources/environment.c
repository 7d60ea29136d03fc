/* The variables on the configured list. The client may have gone by an earlier list. */
#include "shm/job/environment.h"
#include "collectord/base/memory.h"
#include "collectord/worker/source.h"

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

static void finish(struct capture *capture, void *state) {
    (void)state;
    json_object_set_new(capture->files->summary, "environment", json_object());
    struct chunk_view chunk;
    if (segment_reader_find(capture->reader, CHUNK_ENVIRONMENT, 0, &chunk))
        add_entries(capture->files->summary, &chunk, capture->work->config->environment);
}

const struct source environment_source = {.finish = finish};
