#include "libclient/adapters/preload/streams.h"

#include <errno.h>
#include <stddef.h>

#include "libclient/adapters/preload/lines.h"
#include "libclient/adapters/preload/output.h"
#include "libclient/adapters/preload/scan.h"
#include "shm/base/util.h"

/* How far each buffer had been filled when we last looked. */
static const char *seen[CHANNEL_COUNT];
static const FILE *seen_in[CHANNEL_COUNT];
/* The program may leave stdout pointing at a stream that it has freed. */
static const FILE *closed[CHANNEL_COUNT];

/* Other threads would be changing the buffer as we read it. */
static inline bool can_read_buffer(const FILE *stream) {
    return !load_relaxed(&preload_has_threads) && stream &&
           (stream == stdout || stream == stderr) && stream != closed[stream_channel(stream)] &&
           stream->_mode < 0;
}

/* putc_unlocked() is inline, and fills the buffer with no call. Its fields are therefore ABI. */
static inline void catch_up(FILE *stream) {
    const char **from = &seen[stream_channel(stream)];
    if (!can_read_buffer(stream) || *from == stream->_IO_write_ptr)
        return;
    const char *to = stream->_IO_write_ptr;
    /* A stream that the program has put back still holds lines that are recorded. */
    if (seen_in[stream_channel(stream)] && seen_in[stream_channel(stream)] != stream)
        *from = to;
    seen_in[stream_channel(stream)] = stream;
    const char *start =
        *from >= stream->_IO_write_base && *from <= to ? *from : stream->_IO_write_base;
    *from = to;
    if (start < to && stream_is_watched(stream))
        output_add(stream_channel(stream), start, (size_t)(to - start));
}

void stream_before(FILE *stream) {
    catch_up(stream);
}

inline void stream_after(FILE *stream, const char *data, size_t size) {
    if (can_read_buffer(stream)) {
        seen[stream_channel(stream)] = stream->_IO_write_ptr;
        seen_in[stream_channel(stream)] = stream;
    }
    if (size)
        output_add(stream_channel(stream), data, size);
}

inline bool stream_can_wait(const FILE *stream, size_t size) {
    return can_read_buffer(stream) && stream == seen_in[stream_channel(stream)] &&
           stream->_IO_write_end - stream->_IO_write_ptr > (ptrdiff_t)size &&
           !lines_may_be_hidden();
}

void stream_note_overrun(FILE *stream, const char *at, size_t size) {
    const char *from = seen[stream_channel(stream)];
    size += (size_t)(at - (from >= stream->_IO_write_base && from <= at ? from
                                                                        : stream->_IO_write_base));
    stream_after(stream, NULL, 0);
    output_leave_out(stream_channel(stream), size);
}

void streams_catch_up(void) {
    if (!preload_is_on)
        return;
    stream_before(stdout);
    stream_before(stderr);
}

void streams_note_flushed(void) {
    stream_after(stdout, NULL, 0);
    stream_after(stderr, NULL, 0);
}

void stream_close(FILE *stream) {
    stream_before(stream);
    closed[stream_channel(stream)] = stream;
}

struct target {
    FILE *stream;
    stream_writer *writer;
};

static ssize_t write_to_target(void *context, const char *data, size_t size) {
    const struct target *target = context;
    return (ssize_t)target->writer(data, 1, size, target->stream);
}

__attribute__((noinline)) static size_t write_unhidden(FILE *stream, const char *data, size_t size,
                                                       stream_writer *writer) {
    catch_up(stream);
    size = (size_t)output_filter(stream_channel(stream), data, size, write_to_target,
                                 &(struct target){stream, writer});
    stream_after(stream, NULL, 0);
    return size;
}

size_t stream_write(FILE *stream, const char *data, size_t size, stream_writer *writer) {
    if (lines_may_be_hidden())
        return write_unhidden(stream, data, size, writer);
    /* The line's last piece will find this one in the buffer. In a flood, the buffer's will. */
    if (stream_is_flooded(stream)
            ? stream_can_wait(stream, size)
            : size && data[size - 1] != '\n' && stream_can_wait(stream, size) &&
                  find_control(data, data + size) == data + size)
        return writer(data, 1, size, stream);
    catch_up(stream);
    size = writer(data, 1, size, stream);
    stream_after(stream, data, size);
    return size;
}

/* fwrite() tells of a failed flush only by errno and the error flag, which may be an old one. */
bool stream_write_text(FILE *stream, const char *text, size_t length, stream_writer *writer) {
    int saved_errno = errno;
    errno = 0;
    bool is_taken = stream_write(stream, text, length, writer) == length;
    if (errno)
        return is_taken && !ferror_unlocked(stream);
    errno = saved_errno;
    return is_taken;
}
