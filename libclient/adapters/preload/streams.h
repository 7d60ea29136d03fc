/* stdout and stderr as stdio has them. glibc's stdio calls no write() that can be wrapped. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "libclient/adapters/preload/destination.h"
#include "libclient/adapters/preload/flood.h"
#include "libclient/adapters/preload/output.h"
#include "libclient/adapters/preload/preload.h"

/* glibc's _IO_IS_FILEBUF. Other kinds of stream leave `_fileno` unset. */
#define STREAM_HAS_DESCRIPTOR 0x2000

static inline bool is_output_descriptor(int fd) {
    return fd == STDOUT_FILENO || fd == STDERR_FILENO;
}

static inline int stream_descriptor(const FILE *stream) {
    return stream && (stream->_flags & STREAM_HAS_DESCRIPTOR) ? stream->_fileno : -1;
}

/* This starts nothing, since an allocator may write() in the middle of its own start. */
static inline bool descriptor_is_watched(int fd) {
    return is_output_descriptor(fd) && preload_is_on &&
           (fd == STDERR_FILENO || !preload_skips_stdout) && destination_of(fd) != DESTINATION_DATA;
}

/* Any stream on descriptor 1 or 2, and whatever the program has made its stdout or stderr. */
static inline bool stream_is_watched(const FILE *stream) {
    int fd = stream_descriptor(stream);
    if (is_output_descriptor(fd))
        return (preload_is_on || preload_start_early()) && descriptor_is_watched(fd);
    return preload_is_on && (stream == stderr || (stream == stdout && !preload_skips_stdout));
}

static inline enum channel descriptor_channel(int fd) {
    return fd == STDOUT_FILENO ? CHANNEL_FD_1 : CHANNEL_FD_2;
}

static inline enum channel stream_channel(const FILE *stream) {
    return stream == stdout   ? CHANNEL_STDOUT
           : stream == stderr ? CHANNEL_STDERR
                              : descriptor_channel(stream->_fileno);
}

static inline bool stream_is_flooded(const FILE *stream) {
    return load_relaxed(&flood_is_on) && stream == stdout;
}

typedef size_t stream_writer(const void *data, size_t size, size_t count, FILE *stream);

/* The rest are for a watched stream. This returns the bytes that `writer` took. */
size_t stream_write(FILE *stream, const char *data, size_t size, stream_writer *writer);
/* As fputs() and printf() have it: false also if the text is in a buffer that was not flushed. */
bool stream_write_text(FILE *stream, const char *text, size_t length, stream_writer *writer);

/* Around a call that we make ourselves, with the bytes that it added. */
void stream_before(FILE *stream);
void stream_after(FILE *stream, const char *data, size_t size);

/* True if this much can go into the buffer now, and be found there later. */
bool stream_can_wait(const FILE *stream, size_t size);
/* A text of `size` bytes that was to wait at `at` did not fit, and the buffer was flushed unseen.
 */
void stream_note_overrun(FILE *stream, const char *at, size_t size);
/* Finds such bytes in both streams. */
void streams_catch_up(void);
void streams_note_flushed(void);
void stream_close(FILE *stream);
