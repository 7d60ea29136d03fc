/* Parses printf formats, for the writer and the reader alike. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FORMAT_ARGUMENTS_MAX 32
#define FORMAT_LENGTH_MAX 4096

enum argument_kind {
    ARGUMENT_NONE,
    ARGUMENT_INT,
    ARGUMENT_LONG, /* also pointers */
    ARGUMENT_DOUBLE,
    ARGUMENT_STRING,
    ARGUMENT_LONG_DOUBLE,
    ARGUMENT_WIDE_STRING,
};

/* A width or precision: in the format, taken from an argument, or neither. */
struct amount {
    int value;    /* -1: not in the format */
    int argument; /* -1: no star */
};

struct conversion {
    char flags[8];
    struct amount width;
    struct amount precision;
    const char *length; /* the modifier to print the stored value with */
    char letter;
    enum argument_kind kind;
    int argument;
};

struct format_scanner {
    const char *next;
    int next_argument;
    bool positional;
};

/*
 * Parses the conversion whose '%' is at scanner->next, and steps past it.
 * Returns NULL, or why the format is refused.
 */
const char *format_scan_conversion(struct format_scanner *scanner, struct conversion *out);

/* What a format needs stored. */
struct format_plan {
    const char *refusal; /* if set, no argument is read */
    unsigned count;
    bool uses_errno;
    bool bounds_strings; /* some string has a precision, so it may lack a NUL */
    uint8_t kinds[FORMAT_ARGUMENTS_MAX];
};

void format_plan_init(struct format_plan *plan, const char *format);

static inline size_t argument_slot_size(enum argument_kind kind) {
    if (kind == ARGUMENT_LONG || kind == ARGUMENT_DOUBLE)
        return 8;
    return kind == ARGUMENT_LONG_DOUBLE ? 16 : 4;
}

static inline bool argument_is_string(enum argument_kind kind) {
    return kind == ARGUMENT_STRING || kind == ARGUMENT_WIDE_STRING;
}

union argument {
    int32_t int_value;
    int64_t long_value;
    double double_value;
    long double long_double_value;
    struct {
        uint32_t slot; /* length and flags */
        const void *bytes;
    } string;
};
