#include "config/config.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "config/units.h"
#include "shm/util.h"

#define LINE_SIZE (PATH_MAX + 256)
#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum value_type {
    VALUE_PATH,
    VALUE_SIZE,
    VALUE_DURATION,
    VALUE_COUNT,
    VALUE_WHEN_FULL,
};

struct key {
    const char *section;
    const char *name;
    const char *fallback;
    enum value_type type;
    size_t offset;
    size_t size;
    uint64_t lowest;
    uint64_t highest; /* 0: no bound */
    const char *range;
};

#define FIELD(name) offsetof(struct config, name), sizeof(((struct config *)0)->name)

static const struct key keys[] = {
    {"collector", "socket", DEFAULT_SOCKET_PATH, VALUE_PATH, FIELD(socket), 0, 0, NULL},
    {"collector", "crash_timeout", "5s", VALUE_DURATION, FIELD(crash_timeout_ms), 0, 600000,
     "at most 10min"},
    {"collector", "symbolize_timeout", "30s", VALUE_DURATION, FIELD(symbolize_timeout_ms), 1,
     3600000, "from 1ms to 1h"},
    {"store", "dir", DEFAULT_STORE, VALUE_PATH, FIELD(dir), 0, 0, NULL},
    {"store", "timeout", "2min", VALUE_DURATION, FIELD(store_timeout_ms), 1, 3600000,
     "from 1ms to 1h"},
    {"limits", "max_clients_per_user", "4096", VALUE_COUNT, FIELD(max_clients_per_user), 1, 0,
     "at least 1"},
    {"limits", "max_incidents_per_minute", "4000", VALUE_COUNT, FIELD(max_incidents_per_minute), 2,
     1000000, "from 2 to 1000000"},
    {"limits", "max_segment_size", "4G", VALUE_SIZE, FIELD(max_segment_size), 1 << 20,
     UINT64_C(4) << 30, "from 1M to 4G"},
    {"limits", "max_unsaved_size", "256M", VALUE_SIZE, FIELD(max_unsaved_size), 0, 0, NULL},
    {"limits", "max_workers_per_user", "4", VALUE_COUNT, FIELD(max_workers_per_user), 1, 1024,
     "from 1 to 1024"},
    {"limits", "max_urgent_workers_per_user", "128", VALUE_COUNT,
     FIELD(max_urgent_workers_per_user), 1, 4096, "from 1 to 4096"},
    {"limits", "max_worker_memory", "16G", VALUE_SIZE, FIELD(max_worker_memory), 64 << 20, 0,
     "at least 64M"},
    {"retention", "max_age", "14d", VALUE_DURATION, FIELD(max_age_ms), 0, 0, NULL},
    {"retention", "max_size", "10G", VALUE_SIZE, FIELD(max_size), 0, 0, NULL},
    {"retention", "max_incidents", "10000", VALUE_COUNT, FIELD(max_incidents), 0, 0, NULL},
    {"retention", "max_size_per_user", "2G", VALUE_SIZE, FIELD(max_size_per_user), 0, 0, NULL},
    {"retention", "keep_free", "1G", VALUE_SIZE, FIELD(keep_free), 0, 0, NULL},
    {"retention", "when_full", "delete-oldest", VALUE_WHEN_FULL, FIELD(when_full), 0, 0, NULL},
};

static const char *set_path(char *out, size_t size, const char *value) {
    if (!*value)
        return "expected a path";
    if (*value == '~')
        return "'~' is not expanded; write the whole path";
    char directory[PATH_MAX] = "";
    if (*value != '/' && !getcwd(directory, sizeof directory))
        return "expected an absolute path";
    if ((size_t)snprintf(out, size, "%s%s%s", directory, *directory ? "/" : "", value) >= size)
        return size == SOCKET_PATH_SIZE ? "a socket's path has at most 107 bytes"
                                        : "the path is too long";
    return NULL;
}

static const char *set_value(struct config *config, const struct key *key, const char *value) {
    void *field = (char *)config + key->offset;
    if (key->type == VALUE_PATH)
        return set_path(field, key->size, value);
    if (key->type == VALUE_WHEN_FULL) {
        bool refuses = strcasecmp(value, "refuse-new") == 0;
        config->when_full = refuses ? WHEN_FULL_REFUSE_NEW : WHEN_FULL_DELETE_OLDEST;
        return refuses || strcasecmp(value, "delete-oldest") == 0
                   ? NULL
                   : "expected delete-oldest or refuse-new";
    }
    uint64_t *number = field;
    const char *problem = key->type == VALUE_SIZE       ? parse_size(value, number)
                          : key->type == VALUE_DURATION ? parse_duration(value, number)
                                                        : parse_count(value, number);
    if (!problem && (*number < key->lowest || (key->highest && *number > key->highest)))
        return key->range;
    return problem;
}

void config_init(struct config *config) {
    memset(config, 0, sizeof *config);
    config->saved_reasons = (1U << REASON_COUNT) - 1;
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        set_value(config, &keys[i], keys[i].fallback);
}

struct parser {
    struct config config;
    FILE *file;
    const char *path;
    struct text *error;
    int line_number;
    int failed_line;
    int set_on_line[ARRAY_SIZE(keys)];
    char line[LINE_SIZE];
};

__attribute__((format(printf, 2, 3))) static int fail(struct parser *parser, const char *format,
                                                      ...) {
    *parser->error = text_over(parser->error->data, parser->error->size);
    text_append(parser->error, parser->path);
    text_append(parser->error, ":");
    text_append_number(parser->error, (uint64_t)parser->line_number, 10, 1);
    text_append(parser->error, ": ");
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(parser->error, format, arguments);
    va_end(arguments);
    parser->failed_line = parser->line_number;
    return 0;
}

/* inih's lines are short and it reads an indented one as a continuation, so it gets only the
 * start of each line, unindented. Values are taken from the whole line. */
static char *next_line(char *out, int size, void *context) {
    struct parser *parser = context;
    if (parser->failed_line)
        return NULL;
    parser->line_number++;
    size_t length = 0;
    int byte;
    while ((byte = getc(parser->file)) != EOF && byte != '\n') {
        if (byte == '\0' || length == sizeof parser->line - 1) {
            fail(parser,
                 byte ? "the line is too long" : "this is not UTF-8 text; save the file as UTF-8");
            return NULL;
        }
        parser->line[length++] = (char)byte;
    }
    parser->line[length] = '\0';
    /* Pasted from a web page, these look like spaces and would end up in a path. */
    if (strstr(parser->line, NO_BREAK_SPACE) &&
        !strchr("#;", parser->line[strspn(parser->line, " \t")])) {
        fail(parser, "the line has a no-break space; type a plain one");
        return NULL;
    }
    const char *start = parser->line;
    if (strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        start += strlen(BYTE_ORDER_MARK);
    const char *carriage_return = strchr(start, '\r');
    if (carriage_return && carriage_return[strspn(carriage_return, "\r")]) {
        fail(parser, "lines end in a bare carriage return; save the file with LF or CRLF");
        return NULL;
    }
    copy_string(out, (size_t)size, start + strspn(start, " \t"));
    return byte == EOF && length == 0 ? NULL : out;
}

/* Strips blanks, quotes and a trailing comment, in place. NULL if a quote is not closed. */
static char *bare_value(char *value) {
    char *start = value + strspn(value, " \t");
    if (*start == '"' || *start == '\'') {
        char *end = strchr(start + 1, *start);
        if (!end || !strchr("#;", end[1 + strspn(end + 1, " \t\r")]))
            return NULL;
        *end = '\0';
        return start + 1;
    }
    char *end = start;
    while (*end && !((*end == '#' || *end == ';') && isspace((unsigned char)end[-1])))
        end++;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return start;
}

static size_t edit_distance(const char *typed, const char *known) {
    size_t row[64];
    size_t length = strlen(known);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)*typed) != known[j - 1]);
            diagonal = row[j];
            row[j] = min_size(replaced, min_size(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static bool section_is(const char *typed, const char *known) {
    typed += strspn(typed, " \t");
    size_t length = strlen(known);
    return strncasecmp(typed, known, length) == 0 && !typed[length + strspn(typed + length, " \t")];
}

static int on_key(void *context, const char *section, const char *name, const char *short_value) {
    (void)short_value;
    struct parser *parser = context;
    const struct key *key = keys;
    for (const struct key *other = keys; other < keys + ARRAY_SIZE(keys); other++)
        if (edit_distance(name, other->name) < edit_distance(name, key->name))
            key = other;
    if (strcasecmp(name, key->name) != 0)
        return fail(parser, "unknown key '%s'; the nearest is '%s' in [%s]", name, key->name,
                    key->section);
    if (!section_is(section, key->section))
        return fail(parser, "'%s' belongs in [%s], not in [%s]", name, key->section, section);
    if (parser->set_on_line[key - keys])
        return fail(parser, "'%s' is already set on line %d", name,
                    parser->set_on_line[key - keys]);
    parser->set_on_line[key - keys] = parser->line_number;

    const char *value = bare_value(parser->line + strcspn(parser->line, "=:") + 1);
    if (!value)
        return fail(parser, "%s: the quotes do not enclose the value", name);
    const char *problem = set_value(&parser->config, key, value);
    parser->config.sets_retention |= strcmp(key->section, "retention") == 0;
    return problem ? fail(parser, "%s = %s: %s", name, value, problem) : 1;
}

int config_read(struct config *config, const char *path, struct text *error) {
    struct parser parser = {
        .config = *config, .path = path, .error = error, .file = fopen(path, "re")};
    int bad_line = parser.file ? ini_parse_stream(next_line, &parser, on_key, &parser) : 0;
    int result = !parser.file || ferror(parser.file) ? -errno : 0;
    if (parser.file)
        fclose(parser.file);
    if (result < 0) {
        text_append(error, path);
        text_append(error, ": ");
        text_append(error, strerror(-result));
        return result;
    }
    if (bad_line && bad_line != parser.failed_line) {
        parser.line_number = bad_line;
        fail(&parser, "expected [section] or key = value");
    }
    if (parser.failed_line)
        return -EINVAL;
    *config = parser.config;
    return 0;
}
