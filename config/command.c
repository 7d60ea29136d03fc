#include "config/command.h"

#include <ctype.h>
#include <sys/stat.h>

#include "config/lists.h"
#include "shm/base/util.h"

#define BLANKS " \t"
#define QUOTES "'\""
#define OPERATORS "|&<>;`"
#define SPECIALS BLANKS QUOTES OPERATORS "$#\\"
#define TOO_LONG "the command is too long"
#define NO_SHELL \
    "there is no shell, so | & < > ; ` and $NAME do nothing; use a script or /bin/sh -c '...'"

static bool is_operator(const char *at) {
    if (*at == '$')
        return isalnum((unsigned char)at[1]) || (at[1] && strchr("_{(", at[1]));
    return strchr(OPERATORS, *at);
}

/* Not wordexp() or buildargv(): one expands what must stay literal, and the other reports no
 * mistake. */
static const char *split(const char *line, bool has_comment, char words[PATH_MAX]) {
    memset(words, 0, PATH_MAX);
    size_t used = 0;
    bool has_empty_word = false;
    size_t count = 0;
    for (const char *at = line; *(at += strspn(at, BLANKS)); used++, count++) {
        if (has_comment && (*at == '#' || (*at == ';' && !count)))
            break;
        if (has_comment && *at == ';')
            return NO_SHELL "; start a comment with #";
        char quote = '\0';
        size_t start = used;
        for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
            if (!quote && is_operator(at))
                return NO_SHELL;
            if (*at == '\\' && !at[1])
                return "a line cannot be continued with a backslash";
            if (used + 2 >= PATH_MAX)
                return TOO_LONG;
            if (*at == '\\' && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
                words[used++] = *++at;
            else if (quote ? *at == quote : strchr(QUOTES, *at) != NULL)
                quote = quote ? '\0' : *at;
            else
                words[used++] = *at;
        }
        if (quote)
            return "a quote is not closed";
        has_empty_word |= used == start;
    }
    return has_empty_word && count > 1 ? "an empty argument cannot be passed" : NULL;
}

static const char *next_word(const char *word) {
    return word + strlen(word) + 1;
}

/* The length of `line` up to its closing quote, if only a comment follows that. Else 0. */
static size_t quoted_length(const char *line) {
    if (!*line || !strchr(QUOTES, *line))
        return 0;
    const char *end = line + 1;
    while (*end && *end != *line)
        end += *line == '"' && *end == '\\' && end[1] ? 2 : 1;
    return *end && strchr("#;", end[1 + strspn(end + 1, BLANKS)]) ? (size_t)(end + 1 - line) : 0;
}

static const char *split_quoted(const char *line, size_t length, char words[PATH_MAX]) {
    char copy[2 * PATH_MAX];
    if (length >= sizeof copy)
        return TOO_LONG;
    copy_string(copy, length + 1, line);
    const char *problem = split(copy, false, words);
    struct stat status;
    if (problem || stat(words, &status) == 0)
        return problem;
    copy_string(copy, PATH_MAX, words);
    return split(copy, false, words);
}

const char *parse_command(const char *line, char words[PATH_MAX]) {
    size_t length = quoted_length(line);
    const char *problem = length ? split_quoted(line, length, words) : split(line, true, words);
    if (problem)
        return problem;
    if (means_none(words) && !*next_word(words))
        memset(words, 0, PATH_MAX);
    return *words && *words != '/' ? "the program needs an absolute path" : NULL;
}

static void append_with_backslashes(struct text *text, const char *word) {
    for (; *word; word++) {
        text_append(text, strchr(SPECIALS, *word) ? "\\" : "");
        text_append_bytes(text, word, 1);
    }
}

void text_append_quoted(struct text *text, const char *word) {
    text_append(text, "'");
    for (; *word; word++)
        text_append_bytes(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_append(text, "'");
}

void text_append_command(struct text *text, const char *words) {
    for (const char *word = words; *word; word = next_word(word)) {
        text_append(text, word == words ? "" : " ");
        /* Quotes round a lone word would be taken for those round a whole value. */
        if (!strpbrk(word, SPECIALS) || (word == words && !*next_word(word)))
            append_with_backslashes(text, word);
        else
            text_append_quoted(text, word);
    }
    /* A blank at the end of the line would be trimmed, escaped or not. */
    if (*words && strchr(BLANKS, text->data[text->length - 1]))
        text_append(text, "''");
}
