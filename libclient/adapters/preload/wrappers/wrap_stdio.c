/* The stdio calls that write text as it is, or empty the buffer. */
#include <errno.h>

#include "libclient/adapters/preload/lines.h"
#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/output.h"
#include "libclient/adapters/preload/streams.h"

size_t wrap_fwrite(const void *data, size_t size, size_t count, FILE *stream) WRAPPER(fwrite);
size_t wrap_fwrite_unlocked(const void *data, size_t size, size_t count, FILE *stream)
    WRAPPER(fwrite_unlocked);
int wrap_fputs(const char *text, FILE *stream) WRAPPER(fputs);
int wrap_fputs_unlocked(const char *text, FILE *stream) WRAPPER(fputs_unlocked);
int wrap_puts(const char *text) WRAPPER(puts);
int wrap_fputc(int character, FILE *stream) WRAPPER(fputc);
int wrap_putc(int character, FILE *stream) WRAPPER(putc);
int wrap_old_putc(int character, FILE *stream) WRAPPER(_IO_putc);
int wrap_putchar(int character) WRAPPER(putchar);
int wrap_fputc_unlocked(int character, FILE *stream) WRAPPER(fputc_unlocked);
int wrap_putc_unlocked(int character, FILE *stream) WRAPPER(putc_unlocked);
int wrap_putchar_unlocked(int character) WRAPPER(putchar_unlocked);
int wrap_overflow(FILE *stream, int character) WRAPPER(__overflow);
int wrap_fflush(FILE *stream) WRAPPER(fflush);
int wrap_fflush_unlocked(FILE *stream) WRAPPER(fflush_unlocked);
int wrap_fclose(FILE *stream) WRAPPER(fclose);
void wrap_perror(const char *subject) WRAPPER(perror);

static size_t write_items(const void *data, size_t size, size_t count, FILE *stream,
                          stream_writer *writer) {
    size_t total = size * count;
    if (!stream_is_watched(stream) || !total)
        return writer(data, size, count, stream);
    size_t written = stream_write(stream, data, total, writer);
    return written == total ? count : written / size;
}

size_t wrap_fwrite(const void *data, size_t size, size_t count, FILE *stream) {
    return write_items(data, size, count, stream, NEXT(fwrite));
}

size_t wrap_fwrite_unlocked(const void *data, size_t size, size_t count, FILE *stream) {
    return write_items(data, size, count, stream, NEXT(fwrite_unlocked));
}

static int write_string(const char *text, FILE *stream, stream_writer *writer) {
    return stream_write_text(stream, text, strlen(text), writer) ? 1 : EOF;
}

int wrap_fputs(const char *text, FILE *stream) {
    return stream_is_watched(stream) ? write_string(text, stream, NEXT(fwrite))
                                     : NEXT(fputs)(text, stream);
}

int wrap_fputs_unlocked(const char *text, FILE *stream) {
    return stream_is_watched(stream) ? write_string(text, stream, NEXT(fwrite_unlocked))
                                     : NEXT(fputs_unlocked)(text, stream);
}

int wrap_puts(const char *text) {
    if (!stream_is_watched(stdout) ||
        (stream_is_flooded(stdout) && stream_can_wait(stdout, strlen(text) + 1)))
        return NEXT(puts)(text);
    if (lines_may_be_hidden())
        return fprintf(stdout, "%s\n", text);
    /* As one call, so that no other thread comes between the text and its newline. */
    stream_before(stdout);
    int result = NEXT(puts)(text);
    stream_after(stdout, NULL, 0);
    if (result != EOF)
        output_add_line(CHANNEL_STDOUT, text, strlen(text));
    return result;
}

static int put_character(int character, FILE *stream, int (*put)(int, FILE *),
                         stream_writer *writer) {
    char byte = (char)character;
    if (!stream_is_watched(stream) ||
        ((byte != '\n' || stream_is_flooded(stream)) && stream_can_wait(stream, 1)))
        return put(character, stream);
    if (lines_may_be_hidden())
        return stream_write_text(stream, &byte, 1, writer) ? (unsigned char)byte : EOF;
    stream_before(stream);
    int result = put(character, stream);
    stream_after(stream, &byte, result != EOF);
    return result;
}

int wrap_fputc(int character, FILE *stream) {
    return put_character(character, stream, NEXT(fputc), NEXT(fwrite));
}

int wrap_putc(int character, FILE *stream) {
    return wrap_fputc(character, stream);
}

int wrap_old_putc(int character, FILE *stream) {
    return wrap_fputc(character, stream);
}

int wrap_putchar(int character) {
    return wrap_fputc(character, stdout);
}

int wrap_fputc_unlocked(int character, FILE *stream) {
    return put_character(character, stream, NEXT(fputc_unlocked), NEXT(fwrite_unlocked));
}

int wrap_putc_unlocked(int character, FILE *stream) {
    return wrap_fputc_unlocked(character, stream);
}

int wrap_putchar_unlocked(int character) {
    return wrap_fputc_unlocked(character, stdout);
}

static int overflow(int character, FILE *stream) {
    return NEXT(__overflow)(stream, character);
}

static int flush_with(int (*flush)(FILE *), FILE *stream) {
    if (stream && stream != stdout && stream != stderr)
        return flush(stream);
    streams_catch_up();
    int result = flush(stream);
    streams_note_flushed();
    return result;
}

static int overflow_nothing(FILE *stream) {
    return overflow(EOF, stream);
}

/* What the inline putc_unlocked() calls when the buffer is full, or is one of lines. */
int wrap_overflow(FILE *stream, int character) {
    if (character == EOF)
        return flush_with(overflow_nothing, stream);
    return put_character(character, stream, overflow, NEXT(fwrite_unlocked));
}

int wrap_fflush(FILE *stream) {
    return flush_with(NEXT(fflush), stream);
}

int wrap_fflush_unlocked(FILE *stream) {
    return flush_with(NEXT(fflush_unlocked), stream);
}

int wrap_fclose(FILE *stream) {
    if (preload_is_on && (stream == stdout || stream == stderr))
        stream_close(stream);
    bool is_output = is_output_descriptor(stream_descriptor(stream));
    int result = NEXT(fclose)(stream);
    if (is_output)
        destination_forget();
    return result;
}

void wrap_perror(const char *subject) {
    int error = errno;
    if (!stream_is_watched(stderr)) {
        NEXT(perror)(subject);
        return;
    }
    stream_before(stderr);
    NEXT(perror)(subject);
    int saved_errno = errno;
    char cause[128];
    char line[512];
    bool has_subject = subject && *subject;
    snprintf(line, sizeof line, "%s%s%s", has_subject ? subject : "", has_subject ? ": " : "",
             strerror_r(error, cause, sizeof cause));
    stream_after(stderr, NULL, 0);
    output_add_line(CHANNEL_STDERR, line, strlen(line));
    errno = saved_errno;
}
