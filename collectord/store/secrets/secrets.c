#include "collectord/store/secrets/secrets.h"

#include <string.h>

#include "collectord/store/secrets/secret_pairs.h"
#include "collectord/store/secrets/secret_shapes.h"
#include "collectord/store/secrets/secret_text.h"
#include "shm/base/util.h"

#define NUMBER_LENGTH_MAX 8

void secret_scan_begin(struct secret_scan *scan, const char *text) {
    *scan = (struct secret_scan){
        text, text, .key_lines_left = scan->key_lines_left - (scan->key_lines_left > 0)};
}

/* The length of what lies between words. An escape's letters must not count as the next word's. */
static size_t gap_length(const char *at) {
    if (*at == '%')
        return is_one_of(at[1], "023") && is_one_of(at[2], DIGITS "ABCDEFabcdef") ? 3 : 1;
    if (*at != '\\' && *at != '\033')
        return 1;
    size_t length = control_length(at);
    if (length && at[length] == '[' && (*at == '\033' || starts_with(at, "\\x1b"))) {
        length += 1 + strspn(at + length + 1, DIGITS ";");
        return length + is_letter(at[length]);
    }
    return length ? length : at[1] == 'x' && run_length(at + 2, "", 2) == 2 ? 4 : 1;
}

/* Moves the scan past the word. */
static struct secret secret_at_word(struct secret_scan *scan) {
    const char *word = scan->at;
    const char *end = word;
    while (is_in_word(*end))
        end++;
    scan->at = end;
    /* Half of a log's words are short numbers. */
    if (is_digit(*word) && is_digit(end[-1]) && end - word <= NUMBER_LENGTH_MAX)
        return (struct secret){0};
    if (*word == '-')
        secret_note_key_boundary(scan, word);
    struct secret found = secret_token_in(word, end);
    if (found.start)
        return found;
    return *end == ':' && starts_with(end, "://") ? secret_in_url(end + strlen("://"))
                                                  : secret_after(scan, word, end);
}

bool secret_scan_next(struct secret_scan *scan, struct secret *out) {
    for (bool starts_line = scan->at == scan->text; *scan->at;) {
        while (*scan->at == ' ' && scan->at[1] && !starts_line)
            scan->at++;
        const char *at = scan->at;
        struct secret found = {0};
        if (starts_line || scan->key_lines_left)
            found = secret_key_line_at(scan, at, starts_line);
        if (!found.start && is_in_word(*at))
            found = secret_at_word(scan);
        else if (!found.start)
            scan->at += gap_length(at);
        if (found.start) {
            scan->at = found.end;
            *out = found;
            return true;
        }
        starts_line = *at == '\n' || (*at == '\\' && starts_with(at, "\\x0a"));
        scan->key_lines_left -= starts_line && scan->key_lines_left;
    }
    return false;
}
