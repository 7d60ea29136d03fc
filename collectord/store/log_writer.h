/* Formats a history as an incident's log file. */
#pragma once

#include <stdio.h>

#include "collectord/store/draft.h"
#include "shm/base/text.h"
#include "shm/read/history.h"

struct log_totals {
    uint64_t records;
    int64_t last_realtime_ns;
};

struct log_sources {
    struct history *history;
    const struct history_record *others; /* oldest first, to be merged with it */
    size_t other_count;
    void (*rewrite)(void *context, struct history_record *record); /* may be NULL */
    void *context;
};

/* With its newline. LOG_LINE_SIZE_MAX bytes hold any. */
void log_format_line(struct text *line, const struct history_record *record, int64_t realtime_ns);

/* Compresses lines into a stream. */
struct log_writer {
    FILE *out;
    struct ZSTD_CCtx_s *context;
    bool ok;
};

/* With NULL for `out`, it has failed already. */
struct log_writer log_writer_on(FILE *out);
/* These return false once anything has failed. The second must be called, and leaves `out` open. */
bool log_writer_add(struct log_writer *writer, const char *lines, size_t length);
bool log_writer_finish(struct log_writer *writer);

/* Returns 0 or -ENOMEM. */
int log_compress(struct log_sources sources, const struct clock_scale *scale, struct blob *out,
                 struct log_totals *totals);
