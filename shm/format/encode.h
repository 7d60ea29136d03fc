/* Turns a va_list into a record's arguments. Async-signal-safe. */
#pragma once

#include <stdarg.h>

#include "shm/format/format.h"

struct encoding {
    const struct format_plan *plan;
    int saved_errno;
    size_t size;
    union argument arguments[FORMAT_ARGUMENTS_MAX];
};

/* Reads the arguments and measures them, cutting strings further if they need more than `room`. */
void encoding_init(struct encoding *encoding, const struct format_plan *plan, const char *format,
                   va_list arguments, int saved_errno, size_t room);
void encoding_write(const struct encoding *encoding, char *out);
