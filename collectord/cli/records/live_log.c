#include "collectord/cli/records/live_log.h"

#include <errno.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/store/log_writer.h"
#include "shm/format/owner.h"

/* A segment that is just being made has no header yet, and looks like a damaged one. */
#define HEADER_ATTEMPTS 50
#define HEADER_PAUSE_US 10000

static int remap(struct live_log *log) {
    mapped_segment_unmap(&log->segment);
    return mapped_segment_map(&log->segment);
}

int live_log_init(struct live_log *log, int fd, uint64_t segment_id) {
    *log = (struct live_log){
        .segment = {.fd = fd, .id = segment_id, .size_max = SEGMENT_SIZE_MAX, .read_only = true},
        .history = history_new_empty(),
        .line = xmalloc(LOG_LINE_SIZE_MAX)};
    int result = log->history ? remap(log) : -ENOMEM;
    for (int i = 0; result == 0 && log->segment.header_damaged && i < HEADER_ATTEMPTS; i++) {
        usleep(HEADER_PAUSE_US);
        result = remap(log);
    }
    return result;
}

void live_log_done(struct live_log *log) {
    history_free(log->history);
    mapped_segment_unmap(&log->segment);
    close_fd(&log->segment.fd);
    free(log->line);
    log_redaction_done(&log->redaction);
    trace_totals_done(&log->totals);
}

static const struct segment_header *shared_header(const struct live_log *log) {
    return (const struct segment_header *)log->segment.base;
}

static bool has_grown(const struct live_log *log) {
    /* Pairs with the release in segment_add_chunk(). */
    return load_acquire(&shared_header(log)->size) != log->segment.reader.header.size;
}

int live_log_read_batch(struct live_log *log, bool is_last) {
    const struct segment_header *header = &log->segment.reader.header;
    /* Checked first, so that the last batch has every record. */
    log->has_ended = !segment_has_owner(log->segment.fd);
    /* Every ring is read up to one moment, so that batches do not overlap in time. A record from
     * before it has its ring and its site in the segment by now. */
    struct clock_anchor now = clock_anchor_now(header->clock);
    struct ring_horizon horizon = {now.ticks, is_last || log->has_ended};
    if (horizon.is_last)
        horizon.ticks = UINT64_MAX;
    int result = has_grown(log) ? remap(log) : 0;
    if (result < 0)
        return result;
    if (!history_renew(log->history, &log->segment.reader, horizon))
        return -ENOMEM;
    trace_totals_read(&log->totals, &log->segment.reader);
    log->scale = clock_scale_between(header->started, now);
    uint64_t dropped = log->segment.header_damaged
                           ? log->dropped_in_all
                           : load_relaxed(&shared_header(log)->records_dropped);
    log->dropped = dropped - log->dropped_in_all;
    log->dropped_in_all = dropped;
    return 0;
}

bool live_log_next(struct live_log *log, struct log_record *out) {
    for (struct history_record record; history_next(log->history, &record);) {
        trace_totals_describe(&log->totals, &log->scale, &record);
        struct text line = text_over(log->line, LOG_LINE_SIZE_MAX);
        log_format_line(&line, &record, clock_scale_realtime_ns(&log->scale, record.ticks));
        line.data[line.length - 1] = '\0';
        if (log_record_split(line.data, out)) {
            redact_record(&log->redaction, out);
            return true;
        }
    }
    return false;
}
