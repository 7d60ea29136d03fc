/* The printf family. A line is formatted once, here, and then written as it is. */
#include <errno.h>

#include "libclient/adapters/preload/next.h"
#include "libclient/adapters/preload/streams.h"

#define USUAL_LINE_SIZE 1024
/* In a flood, libc formats straight into a buffer that has this much room. */
#define FLOOD_ROOM 256
#define LONG_TEXT_SIZE (256 * 1024)
/* The flag of the fortified calls that makes them the plain ones. */
#define UNCHECKED 0

int wrap_printf(const char *format, ...) WRAPPER(printf);
int wrap_fprintf(FILE *stream, const char *format, ...) WRAPPER(fprintf);
int wrap_dprintf(int fd, const char *format, ...) WRAPPER(dprintf);
int wrap_vprintf(const char *format, va_list arguments) WRAPPER(vprintf);
int wrap_vfprintf(FILE *stream, const char *format, va_list arguments) WRAPPER(vfprintf);
int wrap_vdprintf(int fd, const char *format, va_list arguments) WRAPPER(vdprintf);
int wrap_printf_chk(int flag, const char *format, ...) WRAPPER(__printf_chk);
int wrap_fprintf_chk(FILE *stream, int flag, const char *format, ...) WRAPPER(__fprintf_chk);
int wrap_dprintf_chk(int fd, int flag, const char *format, ...) WRAPPER(__dprintf_chk);
int wrap_vprintf_chk(int flag, const char *format, va_list arguments) WRAPPER(__vprintf_chk);
int wrap_vfprintf_chk(FILE *stream, int flag, const char *format, va_list arguments)
    WRAPPER(__vfprintf_chk);
int wrap_vdprintf_chk(int fd, int flag, const char *format, va_list arguments)
    WRAPPER(__vdprintf_chk);

struct target {
    FILE *stream; /* NULL: the descriptor */
    int fd;
    int flag;
};

static int pass_on(struct target target, const char *format, va_list arguments) {
    return target.stream ? NEXT(__vfprintf_chk)(target.stream, target.flag, format, arguments)
                         : NEXT(__vdprintf_chk)(target.fd, target.flag, format, arguments);
}

static bool write_all(struct target target, const char *text, size_t length) {
    if (target.stream)
        return stream_write_text(target.stream, text, length, NEXT(fwrite));
    /* This is our wrapper of write(). */
    for (ssize_t written; length; text += written, length -= (size_t)written)
        if ((written = write(target.fd, text, length)) < 0)
            return false;
    return true;
}

static int format_into(char *out, size_t size, int flag, const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    int length = __vsnprintf_chk(out, size, flag, size, format, copy);
    va_end(copy);
    return length;
}

/* libc prints it, in its own small pieces. We record the start, and say how much more there was. */
static int print_huge(struct target target, const char *start, const char *format,
                      va_list arguments) {
    enum channel channel =
        target.stream ? stream_channel(target.stream) : descriptor_channel(target.fd);
    if (target.stream)
        stream_before(target.stream);
    int length = pass_on(target, format, arguments);
    if (target.stream)
        stream_after(target.stream, NULL, 0);
    if (length >= USUAL_LINE_SIZE)
        output_add_start(channel, start, USUAL_LINE_SIZE - 1, (size_t)length);
    return length;
}

/* Not with malloc(), since this may be a signal handler or the allocator itself. */
__attribute__((noinline)) static int print_long(struct target target, int length,
                                                const char *format, va_list arguments) {
    int saved_errno = errno;
    size_t size = (size_t)length + 1;
    char *text = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved_errno;
    if (text == MAP_FAILED)
        return pass_on(target, format, arguments);
    /* Another thread may have changed a string since the first pass. */
    length = format_into(text, size, target.flag, format, arguments);
    errno = saved_errno;
    if (length >= 0 && (size_t)length < size)
        length = write_all(target, text, (size_t)length) ? length : -1;
    else
        length = pass_on(target, format, arguments);
    munmap(text, size);
    return length;
}

static int print_watched(struct target target, const char *format, va_list arguments) {
    int saved_errno = errno; /* for %m */
    char line[USUAL_LINE_SIZE];
    int length = format_into(line, sizeof line, target.flag, format, arguments);
    if (length >= 0 && (size_t)length < sizeof line)
        return write_all(target, line, (size_t)length) ? length : -1;
    errno = saved_errno;
    if (length < 0)
        return pass_on(target, format, arguments);
    return length > LONG_TEXT_SIZE ? print_huge(target, line, format, arguments)
                                   : print_long(target, length, format, arguments);
}

int wrap_vfprintf_chk(FILE *stream, int flag, const char *format, va_list arguments) {
    if (!stream_is_watched(stream) || !format)
        return NEXT(__vfprintf_chk)(stream, flag, format, arguments);
    if (stream_is_flooded(stream) && stream_can_wait(stream, FLOOD_ROOM)) {
        const char *before = stream->_IO_write_ptr;
        int length = NEXT(__vfprintf_chk)(stream, flag, format, arguments);
        if (length > 0 && stream->_IO_write_ptr - before != length)
            stream_note_overrun(stream, before, (size_t)length);
        return length;
    }
    return print_watched((struct target){stream, -1, flag}, format, arguments);
}

int wrap_vdprintf_chk(int fd, int flag, const char *format, va_list arguments) {
    const struct target target = {NULL, fd, flag};
    return descriptor_is_watched(fd) && format ? print_watched(target, format, arguments)
                                               : pass_on(target, format, arguments);
}

int wrap_vprintf_chk(int flag, const char *format, va_list arguments) {
    return wrap_vfprintf_chk(stdout, flag, format, arguments);
}

int wrap_vprintf(const char *format, va_list arguments) {
    return wrap_vfprintf_chk(stdout, UNCHECKED, format, arguments);
}

int wrap_vfprintf(FILE *stream, const char *format, va_list arguments) {
    return wrap_vfprintf_chk(stream, UNCHECKED, format, arguments);
}

int wrap_vdprintf(int fd, const char *format, va_list arguments) {
    return wrap_vdprintf_chk(fd, UNCHECKED, format, arguments);
}

#define RETURN_WITH_ARGUMENTS(function, target, flag)       \
    va_list arguments;                                      \
    va_start(arguments, format);                            \
    int length = function(target, flag, format, arguments); \
    va_end(arguments);                                      \
    return length

int wrap_printf(const char *format, ...) {
    RETURN_WITH_ARGUMENTS(wrap_vfprintf_chk, stdout, UNCHECKED);
}

int wrap_fprintf(FILE *stream, const char *format, ...) {
    RETURN_WITH_ARGUMENTS(wrap_vfprintf_chk, stream, UNCHECKED);
}

int wrap_dprintf(int fd, const char *format, ...) {
    RETURN_WITH_ARGUMENTS(wrap_vdprintf_chk, fd, UNCHECKED);
}

int wrap_printf_chk(int flag, const char *format, ...) {
    RETURN_WITH_ARGUMENTS(wrap_vfprintf_chk, stdout, flag);
}

int wrap_fprintf_chk(FILE *stream, int flag, const char *format, ...) {
    RETURN_WITH_ARGUMENTS(wrap_vfprintf_chk, stream, flag);
}

int wrap_dprintf_chk(int fd, int flag, const char *format, ...) {
    RETURN_WITH_ARGUMENTS(wrap_vdprintf_chk, fd, flag);
}
