/* The variables on the configured list, and the launch's. The client may have gone by an earlier
 * list. */
#include "shm/job/environment.h"
#include "collectord/base/memory.h"
#include "collectord/worker/source.h"
#include "shm/job/slurm.h"

#define NAMED_OMISSIONS_MAX 3

static void add_to_launch(struct job_launch *launch, const char *name, const char *value) {
    /* mpirun has a step only on the other nodes, if at all. */
    bool is_step = strcmp(launch->launcher, "slurm") == 0 || starts_with(launch->launcher, "torch");
    if (strcmp(name, VERDICT_FILE_VARIABLE) == 0)
        stored_text_set(&launch->verdict_file, value);
    else if (strcmp(name, NODE_VARIABLE) == 0)
        stored_text_set(&launch->node, value);
    else if (strcmp(name, is_step ? STEP_NODES_VARIABLE : JOB_NODES_VARIABLE) == 0)
        stored_text_set(&launch->nodes, value);
}

static void add_entries(struct summary *summary, const struct chunk_view *view, const char *list) {
    struct environment_chunk chunk;
    memcpy(&chunk, view->data, sizeof chunk);
    size_t size =
        min_size(chunk.size, min_size(view->size - sizeof chunk, ENVIRONMENT_ENTRIES_MAX));
    auto_free char *entries = xmemdup(view->data + sizeof chunk, size, size + 1);
    size_t named = 0;
    size_t unnamed = chunk.omitted;
    for (char *entry = entries, *end; (end = strchr(entry, '\0')) < entries + size;
         entry = end + 1) {
        char *value = entry;
        const char *name = strsep(&value, "=");
        if (summary->launch && value)
            add_to_launch(summary->launch, name, value);
        if (!*name || !environment_list_has(list, name, strlen(name)))
            continue;
        /* Of two with one name, getenv() finds the first. */
        const char *key = stored_text(name);
        bool is_known = named_text_find(summary->environment, summary->environment_count, key);
        stored_text_free(key);
        if (is_known)
            continue;
        if (value)
            named_text_set(&summary->environment, &summary->environment_count, name, value);
        else if (named++ < NAMED_OMISSIONS_MAX)
            summary_note(summary, "the variable %s did not fit in shared memory", name);
        else
            unnamed++;
    }
    if (unnamed && *list)
        summary_note(summary, "%zu other variables did not fit in shared memory", unnamed);
}

static void finish(struct capture *capture, void *state) {
    (void)state;
    struct chunk_view chunk;
    if (segment_reader_find(capture->reader, CHUNK_ENVIRONMENT, 0, &chunk))
        add_entries(capture->summary, &chunk, capture->work->config->environment);
}

const struct source environment_source = {.finish = finish};
