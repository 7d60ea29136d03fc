/* The steps that shape_table.h is written in. They are macros over inline functions, so that each
 * row compiles to a function of plain comparisons. */
#include "libclient/adapters/preload/shapes.h"

#include <endian.h>
#include <string.h>

#include "shm/format/gpu_lines.h"

#ifdef AFTERLOG_SANITIZE /* where instrumenting every copy would take the compiler a minute */
#define STEP static __attribute__((noinline))
#else
#define STEP static inline __attribute__((always_inline))
#endif
#define NAME_LIMIT 72 /* above HOST_NAME_MAX */
#define SKIPS_MAX 8
#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

struct scan {
    const char *at, *end;
    const char *start, *first_name_end; /* several rows start with a name, which is measured once */
    struct library_line found;
};

STEP bool is_digit(char c) {
    return (unsigned char)(c - '0') < 10;
}

/* The next two look at eight bytes at a time. A borrow or a carry can flag a byte wrongly only
 * after one that is flagged rightly, and the first flag is the one taken. */
STEP uint64_t eight_bytes(const char *at) {
    uint64_t bytes;
    memcpy(&bytes, at, 8);
    return le64toh(bytes);
}

/* The first colon or byte below `lowest`. */
STEP const char *word_end(const char *at, const char *end, unsigned char lowest) {
    for (; end - at >= 8; at += 8) {
        uint64_t bytes = eight_bytes(at);
        uint64_t below = bytes - EVERY_BYTE(lowest);
        uint64_t colon = (bytes ^ EVERY_BYTE(':')) - EVERY_BYTE(1);
        uint64_t flags = (below | colon) & ~bytes & EVERY_BYTE(0x80);
        if (flags)
            return at + (unsigned)__builtin_ctzll(flags) / 8;
    }
    while (at < end && (unsigned char)*at >= lowest && *at != ':')
        at++;
    return at;
}

STEP const char *digits_end(const char *at, const char *end) {
    for (; end - at >= 8; at += 8) {
        uint64_t values = eight_bytes(at) ^ EVERY_BYTE('0');
        uint64_t flags = ((values + EVERY_BYTE(0x80 - 10)) | values) & EVERY_BYTE(0x80);
        if (flags)
            return at + (unsigned)__builtin_ctzll(flags) / 8;
    }
    while (at < end && is_digit(*at))
        at++;
    return at;
}

/* Spaces, commas, quotes and parentheses all come before the hyphen. */
STEP const char *name_end(const char *at, const char *end) {
    return word_end(at, end - at > NAME_LIMIT ? at + NAME_LIMIT : end, '-');
}

STEP bool fits(char c, char form) {
    return form == '#' ? is_digit(c) : form == '^' ? c >= 'A' && c <= 'Z' : c == form;
}

STEP bool is_ahead(const struct scan *scan, const char *form, size_t length) {
    if ((size_t)(scan->end - scan->at) < length)
        return false;
    if (!strchr(form, '#') && !strchr(form, '^'))
        return memcmp(scan->at, form, length) == 0;
#pragma GCC unroll 24
    for (size_t i = 0; i < length; i++)
        if (!fits(scan->at[i], form[i]))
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
    scan->at = digits_end(start, scan->end);
    return scan->at > start;
}

STEP bool take_spaces(struct scan *scan) {
    while (scan->end - scan->at >= 4 && memcmp(scan->at, "    ", 4) == 0)
        scan->at += 4;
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

/* The capital tells a class, such as ValueError, from a function, such as cudaGetLastError. */
STEP bool take_class(struct scan *scan, const char *suffix) {
    const char *start = scan->at;
    if (!take_name(scan) || !ends_with(start, scan->at, suffix))
        return false;
    const char *dot = memrchr(start, '.', scan->at - start);
    return fits(*(dot ? dot + 1 : start), '^');
}

STEP bool take_any_of(struct scan *scan, const char *set, size_t count) {
    const char *start = scan->at;
    for (; scan->at < scan->end; scan->at++) {
        bool is_member = false;
#pragma GCC unroll 12
        for (size_t i = 0; i < count; i++)
            is_member |= fits(*scan->at, set[i]);
        if (!is_member)
            break;
    }
    return scan->at > start;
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

STEP bool take_function_until(struct scan *scan, const char *text, size_t length) {
    const char *found = memmem(scan->at, scan->end - scan->at, text, length);
    if (!found)
        return false;
    scan->found.function = (struct piece){scan->at, found - scan->at};
    scan->at = found + length;
    return true;
}

static bool piece_holds(struct piece piece, const char *text) {
    return !*text || (piece.length && memmem(piece.data, piece.length, text, strlen(text)));
}

static bool is_harmless(const struct library_line *line) {
#define HARMLESS(library, in_file, words)                                            \
    if (strcmp(line->component, library) == 0 && piece_holds(line->file, in_file) && \
        piece_holds(line->message, words))                                           \
        return true;
#include "libclient/adapters/preload/shape_table.h"
    return false;
}

STEP bool accept_line(struct scan *scan, const char *component, struct library_line *out) {
    if (!component) {
        *out = (struct library_line){.level = scan->found.level,
                                     .message = {scan->start, scan->end - scan->start}};
        return true;
    }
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
#define CLASS(suffix) TRY(take_class(&scan, suffix))
#define ANY_OF(set) take_any_of(&scan, set, sizeof(set) - 1)
#define END (scan.at == scan.end)
#define PAST(last) take_past(&scan, last)
#define PLACE TRY(take_place(&scan))
#define FUNCTION(after) take_function(&scan, after)
#define FUNCTION_UNTIL(text) take_function_until(&scan, text, sizeof(text) - 1)
#define ALWAYS(name) (scan.found.level = LEVEL_##name, true)
#define WORD(word, name) || (IS(word) && (scan.found.level = LEVEL_##name, true))
#define LEVEL(words) (false words) /* NOLINT(bugprone-macro-parentheses) */
#define CONTINUES (scan.found.continues = true, true)
#define FATAL_ABORTS (scan.found.continues = scan.found.level == LEVEL_FATAL, true)
#define MESSAGE (scan.found.message.data = scan.at, true)
#define ABOVE_INFO (scan.found.level > LEVEL_INFO)
#define MAYBE(pattern) (TRY(pattern) || true)
#define NOT(pattern) (!TRY(pattern))
#define SKIPPING(field, pattern)                                                     \
    ({                                                                               \
        bool is_found;                                                               \
        for (int left = SKIPS_MAX; !(is_found = TRY(pattern)) && left-- && (field);) \
            continue;                                                                \
        is_found;                                                                    \
    })
#define PLAIN NULL

/* The counter gives each copy a name of its own, since these nest. */
#define TRY(pattern) TRY_NUMBERED(pattern, __COUNTER__)
#define TRY_NUMBERED(pattern, number) TRY_SAVING(pattern, number)
#define TRY_SAVING(pattern, number)                  \
    ({                                               \
        struct scan before##number = scan;           \
        (pattern) || (scan = before##number, false); \
    })

/* The two characters at a place, or zeroes. No shape is shorter than that. */
struct pair {
    char first, second;
};

STEP struct pair pair_at(const char *at, const char *end) {
    return end - at >= 2 ? (struct pair){at[0], at[1]} : (struct pair){0, 0};
}

STEP bool pair_fits(struct pair pair, const char *form) {
    return fits(pair.first, form[0]) && (!form[1] || fits(pair.second, form[1]));
}

STEP const char *number_end(const char *separator, const char *end) {
    return end - separator >= 2 && is_digit(separator[1]) ? digits_end(separator + 2, end) : end;
}

#define AFTER_NUMBER(form) pair_fits(after_number, form)
#define STARTS(form) pair_fits(start, form)
#define AFTER_NAME(form) pair_fits(after_name, form)
#define NAME_ENDS(suffix) ends_with(text, first_name_end, suffix)

/* A row's function is named after its line in the table. */
#define ROW(line) ROW_AT(line)
#define ROW_AT(line) match_row_##line

/* Hot, or the compiler takes the later steps of a row for unlikely and compiles them for size. */
#define SHAPE(component, glance, pattern)                                                          \
    __attribute__((hot, noinline)) static bool ROW(__LINE__)(                                      \
        const char *text, const char *end, const char *first_name_end, struct library_line *out) { \
        struct scan scan = {                                                                       \
            .at = text, .end = end, .start = text, .first_name_end = first_name_end};              \
        return (pattern) && accept_line(&scan, component, out);                                    \
    }
#include "libclient/adapters/preload/shape_table.h"

bool shape_recognize(const char *text, size_t length, struct library_line *out) {
    const char *end = text + length, *first_name_end = name_end(text, end);
    struct pair start = pair_at(text, end), after_name = pair_at(first_name_end, end);
    struct pair after_number = pair_at(number_end(first_name_end, end), end);
#define SHAPE(component, glance, pattern)                                                 \
    if (__builtin_expect(glance, false) && ROW(__LINE__)(text, end, first_name_end, out)) \
        return true;
#include "libclient/adapters/preload/shape_table.h"
    return false;
}
