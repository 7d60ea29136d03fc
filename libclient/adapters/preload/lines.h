/* Makes a record, and perhaps an error marker, of one line of output. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum origin {
    FROM_STDOUT,
    FROM_STDERR,
};

void lines_start(void);

/* `text` has no newline. */
void line_record(enum origin origin, const char *text, size_t length, bool is_cut);
/* The same for a whole line with no control character. */
void line_record_plain(enum origin origin, const char *text, size_t length);

/* Saves the rank if `data`, which may be several lines, is MPICH's fatal error. */
void lines_notice_abort(enum origin origin, const char *data, size_t size);

extern int lines_quiet_below;

static inline bool lines_may_be_hidden(void) {
    return lines_quiet_below > 0;
}

/* By its start, which need not be the whole line. */
bool line_is_hidden(const char *text, size_t length);
