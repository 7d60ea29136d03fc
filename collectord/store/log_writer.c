#include "collectord/store/log_writer.h"

#include <errno.h>
#include <zstd.h>

#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "shm/base/text.h"

#define COMPRESSION_LEVEL 1
#define BATCH_SIZE ((size_t)32 << 10)

static void append_field(struct text *line, const char *value) {
    /* An entry that the client wrote is this short; a damaged one must not crowd the line. */
    text_append_escaped(line, value, strnlen(value, 1024));
    text_append(line, "\t");
}

void log_format_line(struct text *line, const struct history_record *record, int64_t realtime_ns) {
    text_append_time(line, realtime_ns);
    text_append(line, "\t");
    append_field(line, level_name(record->site.level));
    text_append_number(line, (uint32_t)record->tid, 10, 1);
    text_append(line, "\t");
    append_field(line, record->site.component);
    append_field(line, record->site.function);
    append_field(line, record->site.file);
    if (record->site.line)
        text_append_number(line, record->site.line, 10, 1);
    text_append(line, "\t");
    text_append_escaped(line, record->message, record->length);
    text_append(line, "\n");
}

static bool compress(struct log_writer *writer, ZSTD_inBuffer input, ZSTD_EndDirective mode) {
    size_t pending;
    do {
        char buffer[32 * 1024];
        ZSTD_outBuffer output = {buffer, sizeof buffer, 0};
        pending = ZSTD_compressStream2(writer->context, &output, &input, mode);
        if (ZSTD_isError(pending) || fwrite(buffer, 1, output.pos, writer->out) != output.pos)
            return false;
    } while (mode == ZSTD_e_end ? pending > 0 : input.pos < input.size);
    return true;
}

struct log_writer log_writer_on(FILE *out) {
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (context) {
        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    }
    return (struct log_writer){out, context, out && context};
}

bool log_writer_add(struct log_writer *writer, const char *lines, size_t length) {
    writer->ok = writer->ok && compress(writer, (ZSTD_inBuffer){lines, length, 0}, ZSTD_e_continue);
    return writer->ok;
}

bool log_writer_finish(struct log_writer *writer) {
    bool ok = writer->ok && compress(writer, (ZSTD_inBuffer){"", 0, 0}, ZSTD_e_end);
    ZSTD_freeCCtx(writer->context);
    return ok;
}

int log_compress(struct log_sources sources, const struct clock_scale *scale, struct blob *out,
                 struct log_totals *totals) {
    auto_free char *buffer = xmalloc(BATCH_SIZE + LOG_LINE_SIZE_MAX);
    size_t batched = 0;
    FILE *stream = open_memstream(&out->data, &out->size);
    struct log_writer writer = log_writer_on(stream);
    *totals = (struct log_totals){0};
    struct history_record next;
    bool has_next = history_next(sources.history, &next);
    for (size_t other = 0; writer.ok && (has_next || other < sources.other_count);
         totals->records++) {
        bool is_other =
            other < sources.other_count && (!has_next || sources.others[other].ticks < next.ticks);
        const struct history_record *record = is_other ? &sources.others[other++] : &next;
        if (!is_other && sources.rewrite)
            sources.rewrite(sources.context, &next);
        struct text line = text_over(buffer + batched, LOG_LINE_SIZE_MAX);
        totals->last_realtime_ns = clock_scale_realtime_ns(scale, record->ticks);
        log_format_line(&line, record, totals->last_realtime_ns);
        has_next = is_other ? has_next : history_next(sources.history, &next);
        if ((batched += line.length) >= BATCH_SIZE) {
            log_writer_add(&writer, buffer, batched);
            batched = 0;
        }
    }
    log_writer_add(&writer, buffer, batched);
    bool ok = log_writer_finish(&writer);
    return (stream && fclose(stream) != 0) || !ok ? -ENOMEM : 0;
}
