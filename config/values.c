#include "config/values.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

#include "config/command.h"
#include "config/lists.h"
#include "config/units.h"
#include "shm/base/util.h"

#define METRICS_SUFFIX ".prom"

const char *const when_full_names[WHEN_FULL_COUNT] = {
    [WHEN_FULL_DELETE_OLDEST] = "delete-oldest",
    [WHEN_FULL_REFUSE_NEW] = "refuse-new",
};

static bool has_control_character(const char *text) {
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && *text != '\t')
            return true;
    return false;
}

static const char *set_path(char *out, size_t size, const char *value) {
    if (!*value)
        return "expected a path";
    if (*value == '~')
        return "'~' is not expanded; write the whole path";
    char directory[PATH_MAX] = "";
    if (*value != '/' && (!getcwd(directory, sizeof directory) || has_control_character(directory)))
        return "expected an absolute path";
    if ((size_t)snprintf(out, size, "%s%s%s", directory, *directory ? "/" : "", value) >= size)
        return size == SOCKET_PATH_SIZE ? "a socket's path has at most 107 bytes"
                                        : "the path is too long";
    return NULL;
}

static const char *set_host_path(char pattern[PATH_MAX], char out[PATH_MAX], const char *value) {
    const char *problem = set_path(pattern, PATH_MAX, value);
    if (problem)
        return problem;
    memset(out, 0, PATH_MAX);
    struct text path = text_over(out, PATH_MAX);
    text_append_for_host(&path, pattern);
    return path.cut ? "the path is too long" : NULL;
}

static const char *set_metrics_file(struct config *config, const char *value) {
    memset(config->metrics_file, 0, sizeof config->metrics_file);
    if (!*value || means_none(value))
        return NULL;
    const char *suffix = strrchr(value, '.');
    if (!suffix || strcmp(suffix, METRICS_SUFFIX) != 0)
        return "expected a file that ends in " METRICS_SUFFIX
               ", since node_exporter reads no other";
    return set_host_path(config->metrics_file_pattern, config->metrics_file, value);
}

static const char *set_when_full(enum when_full *out, const char *value) {
    for (size_t i = 0; i < ARRAY_SIZE(when_full_names); i++) {
        if (strcasecmp(value, when_full_names[i]) == 0) {
            *out = (enum when_full)i;
            return NULL;
        }
    }
    return "expected delete-oldest or refuse-new";
}

static bool may_be_unlimited(const struct key *key) {
    return strcmp(key->section, "retention") == 0;
}

static const char *set_number(uint64_t *out, const struct key *key, const char *value) {
    if (may_be_unlimited(key) && (means_none(value) || strcasecmp(value, "unlimited") == 0))
        value = "0";
    if (may_be_unlimited(key) && (!*value || *value == '-'))
        return "for no limit, write none";
    const char *problem = key->type == VALUE_SIZE       ? parse_size(value, out)
                          : key->type == VALUE_DURATION ? parse_duration(value, out)
                                                        : parse_count(value, out);
    if (!problem && (*out < key->lowest || (key->highest && *out > key->highest)))
        return key->range;
    return problem;
}

static bool is_fine(const char *complaint, struct text *problem) {
    if (complaint)
        text_append(problem, complaint);
    return !complaint;
}

bool value_set(struct config *config, const struct key *key, const char *value,
               struct text *problem) {
    if (has_control_character(value))
        return is_fine("it has a control character", problem);
    /* Equal settings are equal bytes, whatever they replaced. */
    void *field = memset((char *)config + key->offset, 0, key->size);
    switch (key->type) {
    case VALUE_SOCKET:
        return is_fine(set_path(field, key->size, value), problem);
    case VALUE_STORE:
        return is_fine(set_host_path(field, config->dir, value), problem);
    case VALUE_METRICS_FILE:
        return is_fine(set_metrics_file(config, value), problem);
    case VALUE_OPTIONAL_PATH:
        return !*value || means_none(value) || is_fine(set_path(field, key->size, value), problem);
    case VALUE_COMMAND:
        return is_fine(parse_command(value, field), problem);
    case VALUE_REASONS:
        return parse_reasons(value, field, problem);
    case VALUE_ENVIRONMENT:
        return parse_environment_list(value, field, problem);
    case VALUE_WHEN_FULL:
        return is_fine(set_when_full(field, value), problem);
    default:
        return is_fine(set_number(field, key, value), problem);
    }
}

static void append_path(struct text *text, const char *path) {
    const char *quote = !strpbrk(path, " \t") ? ""
                        : !strchr(path, '"')  ? "\""
                        : !strchr(path, '\'') ? "'"
                                              : "";
    text_append(text, quote);
    text_append(text, path);
    text_append(text, quote);
}

static void append_number(struct text *text, const struct key *key, uint64_t number) {
    if (!number && may_be_unlimited(key))
        text_append(text, "none");
    else if (key->type == VALUE_SIZE)
        text_append_size(text, number);
    else if (key->type == VALUE_DURATION)
        text_append_duration(text, number);
    else
        text_append_number(text, number, 10, 1);
}

void text_append_value(struct text *text, const struct config *config, const struct key *key) {
    const void *field = (const char *)config + key->offset;
    switch (key->type) {
    case VALUE_SOCKET:
    case VALUE_STORE:
    case VALUE_METRICS_FILE:
        append_path(text, field);
        break;
    case VALUE_OPTIONAL_PATH:
        append_path(text, *(const char *)field ? field : "off");
        break;
    case VALUE_COMMAND:
        text_append_command(text, field);
        break;
    case VALUE_REASONS:
        text_append_reasons(text, config->saved_reasons);
        break;
    case VALUE_ENVIRONMENT:
        text_append(text, *config->environment ? config->environment : "none");
        break;
    case VALUE_WHEN_FULL:
        text_append(text, when_full_names[config->when_full]);
        break;
    default:
        append_number(text, key, *(const uint64_t *)field);
    }
}
