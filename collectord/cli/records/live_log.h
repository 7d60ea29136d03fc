/* Reads the records of a running process from its segment, a batch at a time. It never writes. */
#pragma once

#include "collectord/base/mapped_segment.h"
#include "collectord/store/secrets/redaction.h"
#include "collectord/symbols/trace_totals.h"
#include "shm/read/history.h"

struct live_log {
    struct mapped_segment segment;
    struct history *history;
    struct trace_totals totals;
    struct clock_scale scale;
    bool has_ended;   /* the process is gone or has called exec, and this batch is the last */
    uint64_t dropped; /* since the batch before */
    uint64_t dropped_in_all;
    char *line;
    struct log_redaction redaction;
};

/* Takes `fd` over. Returns 0 or a negative errno; live_log_done() follows either. */
int live_log_init(struct live_log *log, int fd, uint64_t segment_id);
void live_log_done(struct live_log *log);

/* Copies what has been logged since the batch before. Returns 0 or a negative errno. */
int live_log_read_batch(struct live_log *log, bool is_last);
bool live_log_next(struct live_log *log, struct log_record *out);
