#include "config/load.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "config/file.h"
#include "shm/base/util.h"

#define DROP_IN_FOLDER "afterlog.conf.d"

struct loader {
    struct config config;
    struct load_trace *trace;
    struct text *error;
};

static int read_file(struct loader *loader, const char *path) {
    struct key_lines lines;
    int result = config_file_read(&loader->config, path, &lines, loader->error);
    for (size_t i = 0; result == 0 && loader->trace && i < config_key_count; i++) {
        struct origin *origin = &loader->trace->origins[i];
        if (lines.of[i]) {
            copy_string(origin->path, sizeof origin->path, path);
            origin->line = lines.of[i];
        }
    }
    return result;
}

/* What editors and package managers leave behind is hidden, or has another ending. */
static const char *why_passed_over(const char *name) {
    const char *suffix = strrchr(name, '.');
    if (*name == '.')
        return "its name starts with a dot";
    if (!suffix || (strcmp(suffix, ".conf") != 0 && strcmp(suffix, ".ini") != 0))
        return "its name does not end in .conf or .ini";
    return NULL;
}

static int read_drop_in(struct loader *loader, const char *folder, const char *name) {
    char path[PATH_MAX];
    if ((size_t)snprintf(path, sizeof path, "%s/%s", folder, name) >= sizeof path)
        return config_file_error(loader->error, folder, -ENAMETOOLONG);
    const char *why = why_passed_over(name);
    if (why && loader->trace)
        loader->trace->remark("passed over %s: %s", path, why);
    return why ? 0 : read_file(loader, path);
}

static int is_child(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* Not alphasort(), whose order depends on the locale. */
static int compare_bytes(const struct dirent **left, const struct dirent **right) {
    return strcmp((*left)->d_name, (*right)->d_name);
}

static int read_drop_ins(struct loader *loader, const char *main_path) {
    char folder[PATH_MAX + sizeof DROP_IN_FOLDER];
    snprintf(folder, sizeof folder, "%.*s" DROP_IN_FOLDER, (int)(path_base(main_path) - main_path),
             main_path);
    struct dirent **entries;
    int count = scandir(folder, &entries, is_child, compare_bytes);
    if (count < 0)
        return errno == ENOENT ? 0 : config_file_error(loader->error, folder, -errno);
    int result = 0;
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = read_drop_in(loader, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return result;
}

int config_load_traced(struct config *config, const char *path, struct load_trace *trace,
                       struct text *error) {
    struct loader loader = {.trace = trace, .error = error};
    config_init(&loader.config);
    const char *main_path = path ? path : DEFAULT_CONFIG;
    int result = read_file(&loader, main_path);
    if (result == 0 || (result == -ENOENT && !path))
        result = read_drop_ins(&loader, main_path);
    if (result == 0)
        *config = loader.config;
    return result;
}
