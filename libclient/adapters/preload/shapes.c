/* The steps that shape_table.h is written in. They are macros over inline functions, so that each
 * row compiles to plain comparisons and most rows cost an ordinary line one or two of them. */
#include "libclient/adapters/preload/shapes.h"

#include <endian.h>
#include <string.h>

#include "libclient/adapters/preload/shape_table.h"

#define STEP static inline __attribute__((always_inline))
#define NAME_LIMIT 72 /* above HOST_NAME_MAX */
#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

struct scan {
    const char *at, *end;
    const char *start, *first_name_end; /* several rows start with a name, which is measured once */
    struct library_line found;
};

STEP bool is_digit(char c) {
    return (unsigned char)(c - '0') < 10;
}

/* The first colon or byte below `lowest`, looked for eight bytes at a time. A borrow can flag a
 * byte wrongly only above one that is flagged rightly, and the lowest flag is the one taken. */
STEP const char *word_end(const char *at, const char *end, unsigned char lowest) {
    for (uint64_t bytes; end - at >= 8; at += 8) {
        memcpy(&bytes, at, 8);
        bytes = le64toh(bytes);
        uint64_t below = bytes - EVERY_BYTE(lowest);
        uint64_t colon = (bytes ^ EVERY_BYTE(':')) - EVERY_BYTE(1);
        uint64_t flags = (below | colon) & ~bytes & EVERY_BYTE(0x80);
        if (flags)
            return at + __builtin_ctzll(flags) / 8;
    }
    while (at < end && (unsigned char)*at >= lowest && *at != ':')
        at++;
    return at;
}

/* Spaces, commas, quotes and parentheses all come before the hyphen. */
STEP const char *name_end(const char *at, const char *end) {
    return word_end(at, end - at > NAME_LIMIT ? at + NAME_LIMIT : end, '-');
}

STEP bool is_ahead(const struct scan *scan, const char *form, size_t length) {
    if ((size_t)(scan->end - scan->at) < length)
        return false;
#pragma GCC unroll 40
    for (size_t i = 0; i < length; i++)
        if (form[i] == '#' ? !is_digit(scan->at[i]) : scan->at[i] != form[i])
            return false;
    return true;
}

STEP bool take_text(struct scan *scan, const char *form, size_t length) {
    if (!is_ahead(scan, form, length))
        return false;
    scan->at += length;
    return true;
}

STEP bool take_number(struct scan *scan) {
    const char *start = scan->at;
    while (scan->at < scan->end && is_digit(*scan->at))
        scan->at++;
    return scan->at > start;
}

STEP bool take_spaces(struct scan *scan) {
    while (scan->at < scan->end && *scan->at == ' ')
        scan->at++;
    return true;
}

STEP bool take_name(struct scan *scan) {
    const char *start = scan->at;
    scan->at = start == scan->start ? scan->first_name_end : name_end(start, scan->end);
    return scan->at > start;
}

STEP bool ends_with(const char *start, const char *end, const char *suffix) {
    size_t length = strlen(suffix);
    return (size_t)(end - start) >= length && memcmp(end - length, suffix, length) == 0;
}

STEP bool take_exception(struct scan *scan) {
    const char *start = scan->at;
    return take_name(scan) &&
           (ends_with(start, scan->at, "Error") || ends_with(start, scan->at, "Exception"));
}

STEP bool take_past(struct scan *scan, char last) {
    const char *found = memchr(scan->at, last, scan->end - scan->at);
    if (found)
        scan->at = found + 1;
    return found;
}

STEP bool take_function(struct scan *scan, char after) {
    const char *start = scan->at;
    if (!take_past(scan, after))
        return false;
    scan->found.function = (struct piece){start, scan->at - 1 - start};
    return true;
}

/* A file with a digit at both ends is more likely the hour of a time. */
STEP bool take_place(struct scan *scan) {
    const char *file = scan->at;
    const char *file_end = word_end(file, scan->end, '!');
    if (file_end == file || (is_digit(*file) && is_digit(file_end[-1])))
        return false;
    scan->at = file_end;
    take_spaces(scan);
    if (!take_text(scan, ":", 1))
        return false;
    const char *digits = scan->at;
    uint32_t line = 0;
    for (; scan->at < scan->end && scan->at - digits < 9 && is_digit(*scan->at); scan->at++)
        line = line * 10 + (*scan->at - '0');
    scan->found.file = (struct piece){file, file_end - file};
    scan->found.line = line;
    return scan->at > digits && take_spaces(scan);
}

static bool is_harmless(const struct library_line *line) {
    for (size_t i = 0; i < sizeof harmless_errors / sizeof *harmless_errors; i++) {
        size_t length = strlen(harmless_errors[i].message_start);
        if (strcmp(line->component, harmless_errors[i].component) == 0 &&
            line->message.length >= length &&
            memcmp(line->message.data, harmless_errors[i].message_start, length) == 0)
            return true;
    }
    return false;
}

STEP bool accept_line(struct scan *scan, const char *component, struct library_line *out) {
    const char *message = scan->found.message.data ?: scan->at;
    out->component = component;
    out->level = scan->found.level;
    out->file = scan->found.file;
    out->function = scan->found.function;
    out->message = (struct piece){message, scan->end - message};
    out->line = scan->found.line;
    out->continues = scan->found.continues;
    if (out->level == LEVEL_ERROR && is_harmless(out))
        out->level = LEVEL_WARN;
    return true;
}

#define IS(form) take_text(&scan, form, sizeof(form) - 1)
#define AHEAD(form) is_ahead(&scan, form, sizeof(form) - 1)
#define NUMBER take_number(&scan)
#define SPACES take_spaces(&scan)
#define NAME take_name(&scan)
#define EXCEPTION take_exception(&scan)
#define PAST(last) take_past(&scan, last)
#define PLACE TRY(take_place(&scan))
#define FUNCTION(after) take_function(&scan, after)
#define ALWAYS(name) (scan.found.level = LEVEL_##name, true)
#define WORD(word, name) || (IS(word) && (scan.found.level = LEVEL_##name, true))
#define LEVEL(words) (false words) /* NOLINT(bugprone-macro-parentheses) */
#define CONTINUES (scan.found.continues = true, true)
#define MESSAGE (scan.found.message.data = scan.at, true)
#define MAYBE(pattern) (TRY(pattern) || true)

/* The counter gives each copy a name of its own, since these nest. */
#define TRY(pattern) TRY_NUMBERED(pattern, __COUNTER__)
#define TRY_NUMBERED(pattern, number) TRY_SAVING(pattern, number)
#define TRY_SAVING(pattern, number)                  \
    ({                                               \
        struct scan before##number = scan;           \
        (pattern) || (scan = before##number, false); \
    })

#define SHAPE(component, pattern) \
    scan = fresh;                 \
    if (pattern)                  \
        return accept_line(&scan, component, out);

/* Hot, or the compiler takes the later steps of a row for unlikely and compiles them for size. */
__attribute__((hot)) bool shape_recognize(const char *text, size_t length,
                                          struct library_line *out) {
    const char *end = text + length;
    const struct scan fresh = {
        .at = text, .end = end, .start = text, .first_name_end = name_end(text, end)};
    struct scan scan;
    SHAPES
    return false;
}
