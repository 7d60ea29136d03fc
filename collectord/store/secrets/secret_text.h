/* How the finders of secrets read text. Unlike ctype.h, none of it depends on the locale. */
#pragma once

#include "collectord/store/secrets/secrets.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

static inline bool is_letter(char c) {
    return is_upper((char)(c & ~0x20));
}

static inline bool is_alphanumeric(char c) {
    return is_letter(c) || is_digit(c);
}

/* A table, since every byte of every log is tested. */
static inline bool is_in_word(char c) {
    static const bool table[256] = {['a' ... 'z'] = true, ['A' ... 'Z'] = true,
                                    ['0' ... '9'] = true, ['_'] = true,
                                    ['-'] = true,         ['.'] = true};
    return table[(unsigned char)c];
}

/* Never true of NUL. */
static inline bool is_one_of(char c, const char *set) {
    while (*set && *set != c)
        set++;
    return *set;
}

/* How many bytes are letters, digits or in `others`, up to `limit`. */
size_t run_length(const char *at, const char *others, size_t limit);
/* Whether `list`, with blanks between its words, has this one in either case. */
bool list_has(const char *list, const char *word, size_t length);

/* The length of a control character, raw or spelt as \x0a or \n, or 0. */
size_t control_length(const char *at);
/* Whether the text or one of its lines ends here. */
bool is_line_end(const char *at);
/* Whether the recorder has cut the text here. */
bool is_cut_at(const char *at);
/* Like the output of a random generator, and unlike a word, a number or an identifier. */
bool looks_random(const char *start, const char *end);
