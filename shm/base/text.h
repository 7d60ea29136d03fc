/* Builds a string in a fixed buffer. All but text_vprintf() is async-signal-safe. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text {
    char *data; /* always ended by NUL */
    size_t size;
    size_t length;
    bool cut; /* something did not fit */
};

struct text text_over(char *buffer, size_t size);
void text_append(struct text *text, const char *string);
void text_append_bytes(struct text *text, const char *bytes, size_t length);
/* Padded with zeros to at least `digits`. */
void text_append_number(struct text *text, uint64_t value, unsigned base, unsigned digits);
void text_vprintf(struct text *text, const char *format, va_list arguments);
void text_append_refused_format(struct text *text, const char *format, const char *refusal);

/*
 * Control characters and bytes that are not UTF-8 become \xNN, and so does a backslash that would
 * read as such an escape. The result is up to four times as long.
 */
void text_append_escaped(struct text *text, const char *bytes, size_t length);
/* The same for text that should be escaped already: its backslashes stay. */
void text_append_printable(struct text *text, const char *bytes, size_t length);

/* How many of the first bytes are ASCII that neither of those two would look at. */
size_t plain_prefix_length(const char *bytes, size_t length);

#define TIME_TEXT_LENGTH 30
/* RFC 3339 in UTC, with nanoseconds. */
void text_append_time(struct text *text, int64_t realtime_ns);

/* If something did not fit, ends the text with the mark of a cut. */
void text_mark_cut(struct text *text);
