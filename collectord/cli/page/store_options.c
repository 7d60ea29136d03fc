#include "collectord/cli/page/store_options.h"

#include <libgen.h>

#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "config/command.h"

#define STORES_NAMED_MAX 3

/* An incident's archive, or its store, or its own folder if that has been copied out of one. */
static char *store_of(const struct incident *incident) {
    if (incident->packed)
        return xstrdup(incident->packed->archive);
    auto_free char *path = xstrdup(incident->path);
    char *user_folder = dirname(path);
    const char *name = path_base(user_folder);
    return xstrdup(name[strspn(name, "0123456789")] ? incident->path : dirname(user_folder));
}

/* `is_outer` takes the folders that hold the stores. */
static char *options_for(const struct job *job, bool is_outer, size_t *count) {
    __attribute__((cleanup(string_index_done))) struct string_index seen = {0};
    char *options = xstrdup("");
    *count = 0;
    for (size_t i = 0; i < job->count && (is_outer || *count <= STORES_NAMED_MAX); i++) {
        auto_free char *store = store_of(job->incidents[i].incident);
        const char *path = is_outer ? dirname(store) : store;
        if (string_index_add(&seen, path) < *count)
            continue;
        ++*count;
        auto_free char *whole = lrealpath(path);
        char buffer[PATH_MAX];
        struct text quoted = text_over(buffer, sizeof buffer);
        text_append_quoted(&quoted, whole);
        options = reconcat(options, options, " --dir ", quoted.data, NULL);
    }
    return options;
}

char *store_options_of(const struct job *job) {
    size_t count;
    char *options = options_for(job, false, &count);
    if (count <= STORES_NAMED_MAX)
        return options;
    free(options);
    return options_for(job, true, &count);
}
