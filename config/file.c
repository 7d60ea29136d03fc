#include "config/file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <strings.h>

#include "config/nearest.h"
#include "config/values.h"
#include "shm/base/util.h"

#define SHOWN_VALUE_MAX 200
#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct parser {
    struct config config;
    FILE *file;
    const char *path;
    struct text *error;
    int line_number;
    int section_line;
    int failed_line;
    struct key_lines lines;
    char line[CONFIG_LINE_SIZE];
};

__attribute__((format(printf, 3, 4))) static int fail_at(struct parser *parser, int line,
                                                         const char *format, ...) {
    *parser->error = text_over(parser->error->data, parser->error->size);
    text_append(parser->error, parser->path);
    text_append(parser->error, ":");
    text_append_number(parser->error, (uint64_t)line, 10, 1);
    text_append(parser->error, ": ");
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(parser->error, format, arguments);
    va_end(arguments);
    parser->failed_line = parser->line_number;
    return 0;
}

#define fail(parser, ...) fail_at(parser, (parser)->line_number, __VA_ARGS__)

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
    if (starts_with(start, BYTE_ORDER_MARK))
        start += strlen(BYTE_ORDER_MARK);
    const char *carriage_return = strchr(start, '\r');
    if (carriage_return && carriage_return[strspn(carriage_return, "\r")]) {
        fail(parser, "lines end in a bare carriage return; save the file with LF or CRLF");
        return NULL;
    }
    start += strspn(start, " \t");
    if (*start == '[') {
        parser->section_line = parser->line_number;
        /* inih would drop it without a word. */
        if (start[strcspn(start, "=#;")] == '=') {
            fail(parser, "a key needs a line of its own, below its [section]");
            return NULL;
        }
    }
    copy_string(out, (size_t)size, start);
    return byte == EOF && length == 0 ? NULL : out;
}

static char *trimmed(char *text) {
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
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
    *end = '\0';
    return trimmed(start);
}

static struct nearest nearest_section(const char *typed) {
    struct nearest section = {.typed = typed};
    for (size_t i = 0; i < config_key_count; i++)
        nearest_offer(&section, config_keys[i].section);
    return section;
}

/* Of two that are as near, the one in `section`. */
static const struct key *nearest_key(const char *typed, const char *section) {
    struct nearest name = {.typed = typed};
    const struct key *found = config_keys;
    for (int pass = 0; pass < 2; pass++)
        for (const struct key *key = config_keys; key < config_keys + config_key_count; key++)
            if ((pass || strcasecmp(key->section, section) == 0) && nearest_offer(&name, key->name))
                found = key;
    return found;
}

/* NULL after a failure. */
static const struct key *find_key(struct parser *parser, const char *section, const char *name) {
    const struct key *key = nearest_key(name, section);
    struct nearest known = nearest_section(section);
    if (*section && known.distance) {
        fail_at(parser, parser->section_line, "unknown section [%s]; the nearest is [%s]", section,
                known.name);
    } else if (strcasecmp(name, key->name) != 0) {
        fail(parser, "unknown key '%s'; the nearest is '%s' in [%s]", name, key->name,
             key->section);
    } else if (!*section) {
        fail(parser, "'%s' belongs in [%s]; put that line above it", name, key->section);
    } else if (strcasecmp(section, key->section) != 0) {
        fail(parser, "'%s' belongs in [%s], not in [%s]", name, key->section, section);
    }
    return parser->failed_line ? NULL : key;
}

static int on_key(void *context, const char *section, const char *name, const char *short_value) {
    (void)short_value;
    struct parser *parser = context;
    char bare_section[64];
    copy_string(bare_section, sizeof bare_section, section);
    const struct key *key = find_key(parser, trimmed(bare_section), name);
    if (!key)
        return 0;
    int *line = &parser->lines.of[key - config_keys];
    if (*line)
        return fail(parser, "'%s' is already set on line %d", name, *line);
    *line = parser->line_number;

    char *rest = parser->line + strcspn(parser->line, "=:") + 1;
    /* A command has quotes of its own, which decide where a comment starts. */
    const char *value = key->type == VALUE_COMMAND ? trimmed(rest) : bare_value(rest);
    if (!value)
        return fail(parser, "%s: the quotes do not enclose the value", name);
    char buffer[256];
    struct text problem = text_over(buffer, sizeof buffer);
    if (value_set(&parser->config, key, value, &problem))
        return 1;
    return fail(parser, "%s = %.*s%s: %s", name, SHOWN_VALUE_MAX, value,
                strlen(value) > SHOWN_VALUE_MAX ? "..." : "", problem.data);
}

int config_file_error(struct text *error, const char *path, int result) {
    *error = text_over(error->data, error->size);
    text_append(error, path);
    text_append(error, ": ");
    text_append(error, strerror(-result));
    return result;
}

int config_file_read(struct config *config, const char *path, struct key_lines *lines,
                     struct text *error) {
    struct parser parser = {
        .config = *config, .path = path, .error = error, .file = fopen(path, "re")};
    int bad_line = parser.file ? ini_parse_stream(next_line, &parser, on_key, &parser) : 0;
    int result = !parser.file || ferror(parser.file) ? -errno : 0;
    if (parser.file)
        fclose(parser.file);
    if (result < 0)
        return config_file_error(error, path, result);
    if (bad_line && bad_line != parser.failed_line)
        fail_at(&parser, bad_line, "expected [section] or key = value");
    if (parser.failed_line)
        return -EINVAL;
    *config = parser.config;
    *lines = parser.lines;
    return 0;
}
