/* Prints the effective settings. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/file.h"
#include "config/load.h"
#include "config/values.h"
#include "shm/base/util.h"

struct check {
    struct config config;
    struct config defaults;
    struct load_trace trace;
    char line[CONFIG_LINE_SIZE];
};

static void print_key(struct check *check, size_t index, FILE *out) {
    const struct key *key = &config_keys[index];
    const struct origin *origin = &check->trace.origins[index];
    if (memcmp((char *)&check->config + key->offset, (char *)&check->defaults + key->offset,
               key->size) == 0) {
        fprintf(out, "%s =%s%s\n", key->name, *key->fallback ? " " : "", key->fallback);
        return;
    }
    struct text line = text_over(check->line, sizeof check->line);
    text_append_value(&line, &check->config, key);
    text_append(&line, "  # ");
    text_append_escaped(&line, origin->path, strlen(origin->path));
    fprintf(out, "%s = %s:%d\n", key->name, line.data, origin->line);
}

static int print_keys(struct check *check, FILE *out) {
    for (size_t i = 0; i < config_key_count; i++) {
        if (i == 0 || strcmp(config_keys[i].section, config_keys[i - 1].section) != 0)
            fprintf(out, "%s[%s]\n", i ? "\n" : "", config_keys[i].section);
        print_key(check, i, out);
    }
    return fflush(out) != 0 || ferror(out) ? -errno : 0;
}

int config_check(const char *path, FILE *out, config_remark *remark, struct text *error) {
    struct check *check = calloc(1, sizeof *check);
    if (!check)
        return config_file_error(error, "cannot check the settings", -ENOMEM);
    config_init(&check->defaults);
    check->trace.remark = remark;
    int result = config_load_traced(&check->config, path, &check->trace, error);
    const char *program = check->config.on_incident;
    if (*program && access(program, X_OK) < 0)
        remark("on_incident: cannot run %s: %s", program, strerror(errno));
    if (result == 0 && (result = print_keys(check, out)) < 0)
        config_file_error(error, "cannot print the settings", result);
    free(check);
    return result;
}
