/* Cuts what a process prints into lines. Async-signal-safe, and errno is left alone. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* stdio buffers apart from its descriptor, so each has a line of its own under way. */
enum channel {
    CHANNEL_STDOUT,
    CHANNEL_STDERR,
    CHANNEL_FD_1,
    CHANNEL_FD_2,
    CHANNEL_PYTHON, /* sys.stdout, which has a buffer of its own */
    CHANNEL_COUNT,
};

/* Set while this thread writes out bytes that another channel has had. */
extern __thread bool output_fd_1_is_muted __attribute__((tls_model("initial-exec")));

void output_start(void);

/* For bytes that have been printed. */
void output_add(enum channel channel, const char *data, size_t size);
/* The same for `text` and a newline. */
void output_add_line(enum channel channel, const char *text, size_t length);
/* The same for the first `size` of `total` bytes. A note stands for the rest. */
void output_add_start(enum channel channel, const char *data, size_t size, size_t total);
/* A note stands for that many bytes of a flood, and for the line that they continue. */
void output_leave_out(enum channel channel, size_t size);

/* Returns the bytes that it took, or -1. */
typedef ssize_t output_sink(void *target, const char *data, size_t size);
/* Prints all but the hidden lines, and adds all. Returns as the sink does. */
ssize_t output_filter(enum channel channel, const char *data, size_t size, output_sink *sink,
                      void *target);

/* Records the unfinished lines, as the process is ending. */
void output_finish(void);
/* glibc prints a failed assert() or a corrupt heap past every wrapper, but keeps the text. */
void output_add_abort_message(void);
