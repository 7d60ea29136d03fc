/* The calls that change where descriptor 1 or 2 leads. */
#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/streams.h"

int wrap_dup2(int from, int fd) WRAPPER(dup2);
int wrap_dup3(int from, int fd, int flags) WRAPPER(dup3);
int wrap_close(int fd) WRAPPER(close);
FILE *wrap_freopen(const char *path, const char *mode, FILE *stream) WRAPPER(freopen);
FILE *wrap_freopen64(const char *path, const char *mode, FILE *stream) WRAPPER(freopen64);

static int note_change(int fd, int result) {
    if (is_output_descriptor(fd))
        destination_forget();
    return result;
}

int wrap_dup2(int from, int fd) {
    return note_change(fd, NEXT(dup2)(from, fd));
}

int wrap_dup3(int from, int fd, int flags) {
    return note_change(fd, NEXT(dup3)(from, fd, flags));
}

int wrap_close(int fd) {
    return note_change(fd, NEXT(close)(fd));
}

static FILE *reopen_with(__typeof__(freopen) *reopen, const char *path, const char *mode,
                         FILE *stream) {
    if (!is_output_descriptor(stream_descriptor(stream)))
        return reopen(path, mode, stream);
    streams_catch_up();
    FILE *result = reopen(path, mode, stream);
    destination_trust_program();
    return result;
}

FILE *wrap_freopen(const char *path, const char *mode, FILE *stream) {
    return reopen_with(NEXT(freopen), path, mode, stream);
}

FILE *wrap_freopen64(const char *path, const char *mode, FILE *stream) {
    return reopen_with(NEXT(freopen64), path, mode, stream);
}
