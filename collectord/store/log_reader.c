#include "collectord/store/log_reader.h"

#include <errno.h>
#include <stddef.h>
#include <zstd.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/store/secrets/redaction.h"

struct log_reader {
    int fd;
    ZSTD_DCtx *context;
    ZSTD_inBuffer input;
    bool frame_ended;
    const char *problem;
    struct log_redaction redaction;
    size_t start; /* of the unread part of `text` */
    size_t end;
    char compressed[64 * 1024];
    char text[2 * LOG_LINE_SIZE_MAX];
};

/* Making a reader costs more than reading a short log, so the last few are used again. */
static struct log_reader *spares[4];

struct log_reader *log_reader_new(int fd) {
    struct log_reader *reader = NULL;
    /* Acquire pairs with the release in log_reader_free(), for the reader's memory. */
    for (size_t i = 0; i < ARRAY_SIZE(spares) && !reader; i++)
        reader = __atomic_exchange_n(&spares[i], NULL, __ATOMIC_ACQUIRE);
    ZSTD_DCtx *context = reader ? reader->context : NULL;
    if (context)
        ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
    reader = reader ? reader : xmalloc(sizeof *reader);
    /* Not the buffers, most of which a log never touches. */
    memset(reader, 0, offsetof(struct log_reader, compressed));
    reader->fd = fd;
    reader->context = context ? context : ZSTD_createDCtx();
    reader->input.src = reader->compressed;
    if (fd < 0 || !reader->context)
        reader->problem = strerror(fd < 0 ? -fd : ENOMEM);
    return reader;
}

void log_reader_free(struct log_reader *reader) {
    if (!reader)
        return;
    close_fd(&reader->fd);
    log_redaction_done(&reader->redaction);
    for (size_t i = 0; i < ARRAY_SIZE(spares); i++)
        if (__atomic_compare_exchange_n(&spares[i], &(struct log_reader *){NULL}, reader, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            return;
    ZSTD_freeDCtx(reader->context);
    free(reader);
}

static bool stop(struct log_reader *reader, const char *problem) {
    close_fd(&reader->fd);
    if (problem)
        reader->problem = problem;
    return false;
}

static bool decompress_more(struct log_reader *reader) {
    if (reader->fd < 0 || !reader->context)
        return false;
    reader->end -= reader->start;
    memmove(reader->text, reader->text + reader->start, reader->end);
    reader->start = 0;
    if (reader->end >= LOG_LINE_SIZE_MAX)
        return stop(reader, "a line is too long");

    if (reader->input.pos == reader->input.size) {
        ssize_t size = read(reader->fd, reader->compressed, sizeof reader->compressed);
        if (size < 0)
            return stop(reader, strerror(errno));
        if (size == 0 && reader->frame_ended)
            return stop(reader, reader->end ? "it is cut short" : NULL);
        reader->input = (ZSTD_inBuffer){reader->compressed, (size_t)size, 0};
    }
    ZSTD_outBuffer output = {reader->text + reader->end, ZSTD_DStreamOutSize(), 0};
    size_t status = ZSTD_decompressStream(reader->context, &output, &reader->input);
    if (ZSTD_isError(status))
        return stop(reader, ZSTD_getErrorName(status));
    if (reader->input.size == 0 && output.pos == 0)
        return stop(reader, "it is cut short");
    reader->frame_ended = status == 0;
    reader->end += output.pos;
    return true;
}

bool log_record_split(char *line, struct log_record *out) {
    size_t count = 0;
    while (line && count < LOG_FIELD_COUNT)
        out->fields[count++] = strsep(&line, "\t");
    return count == LOG_FIELD_COUNT;
}

char *log_reader_next_line(struct log_reader *reader) {
    do {
        char *line = reader->text + reader->start;
        char *end = memchr(line, '\n', reader->end - reader->start);
        if (end) {
            *end = '\0';
            reader->start = (size_t)(end + 1 - reader->text);
            return line;
        }
    } while (decompress_more(reader));
    return NULL;
}

bool log_reader_next(struct log_reader *reader, struct log_record *out) {
    for (char *line; (line = log_reader_next_line(reader));) {
        if (log_record_split(line, out)) {
            redact_record(&reader->redaction, out);
            return true;
        }
        reader->problem = "a line lacks fields";
    }
    return false;
}

const char *log_reader_problem(const struct log_reader *reader) {
    return reader->problem;
}

char *log_reader_close(struct log_reader *reader) {
    char *problem = reader->problem ? concat(LOG_FILE ": ", reader->problem, NULL) : NULL;
    log_reader_free(reader);
    return problem;
}
