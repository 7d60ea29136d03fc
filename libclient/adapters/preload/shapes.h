/* Recognizes the log lines of known libraries, and any program's warnings and errors, by their
 * prefixes. shape_table.h lists them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/format/segment.h"

struct piece {
    const char *data;
    size_t length;
};

/* The pieces point into the line. What it does not give is empty, or 0. */
struct library_line {
    const char *component; /* NULL for a plain warning or error, which has only its level */
    enum level level;
    struct piece file, function, message;
    uint32_t line;
    bool continues; /* part of a failure that has an incident already, or soon: no marker */
};

/* `text` is a line or the start of one, without its newline and colour codes, and needs no NUL.
 * Sets `out` only on success. Async-signal-safe, and linear in `length`. */
bool shape_recognize(const char *text, size_t length, struct library_line *out);
