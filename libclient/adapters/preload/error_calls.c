#include "libclient/adapters/preload/error_calls.h"

#include <err.h>
#include <errno.h>
#include <error.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "libclient/adapters/lookup.h"
#include "libclient/adapters/preload/streams.h"
#include "libclient/core/imports.h"
#include "shm/base/text.h"

#define LINE_SIZE 1024

/* The parts of "PROGRAM:FILE:LINE: MESSAGE: CAUSE". Any string may be NULL. */
struct complaint {
    const char *program;
    const char *file;
    unsigned line;
    const char *message;
    const char *cause;
};

static void record(struct complaint complaint) {
    char buffer[LINE_SIZE];
    struct text line = text_over(buffer, sizeof buffer);
    const char *parts[] = {complaint.program, complaint.file, complaint.message, complaint.cause};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (!parts[i])
            continue;
        text_append(&line, !line.length ? "" : i == 1 ? ":" : ": ");
        text_append(&line, parts[i]);
        if (i == 1) {
            text_append(&line, ":");
            text_append_number(&line, complaint.line, 10, 1);
        }
    }
    text_mark_cut(&line);
    stream_after(stderr, NULL, 0);
    if (stream_is_watched(stderr))
        output_add_line(CHANNEL_STDERR, line.data, line.length);
}

static int format_into(char *out, size_t size, const char *format, va_list arguments) {
    int saved_errno = errno; /* for %m */
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(out, size, format, copy);
    va_end(copy);
    errno = saved_errno;
    return length;
}

static void complain_by(__typeof__(vwarn) *print, const char *format, va_list arguments) {
    int error = errno;
    char message[LINE_SIZE] = "";
    char cause[128];
    if (format)
        format_into(message, sizeof message, format, arguments);
    streams_catch_up();
    print(format, arguments);
    int saved_errno = errno;
    record((struct complaint){.program = program_invocation_short_name,
                              .message = format ? message : NULL,
                              .cause =
                                  print == vwarn ? strerror_r(error, cause, sizeof cause) : NULL});
    errno = saved_errno;
}

/* The collector knows the prefix: these frames are ours. */
#define DEFINE_WARN_AND_ERR(suffix)                                                           \
    static void afterlog_on_vwarn##suffix(const char *format, va_list arguments) {            \
        complain_by(vwarn##suffix, format, arguments);                                        \
    }                                                                                         \
    static void afterlog_on_warn##suffix(const char *format, ...) {                           \
        va_list arguments;                                                                    \
        va_start(arguments, format);                                                          \
        complain_by(vwarn##suffix, format, arguments);                                        \
        va_end(arguments);                                                                    \
    }                                                                                         \
    static void afterlog_on_verr##suffix(int status, const char *format, va_list arguments) { \
        complain_by(vwarn##suffix, format, arguments);                                        \
        exit(status);                                                                         \
    }                                                                                         \
    static void afterlog_on_err##suffix(int status, const char *format, ...) {                \
        va_list arguments;                                                                    \
        va_start(arguments, format);                                                          \
        complain_by(vwarn##suffix, format, arguments);                                        \
        va_end(arguments);                                                                    \
        exit(status);                                                                         \
    }
DEFINE_WARN_AND_ERR()
DEFINE_WARN_AND_ERR(x)

/* error() has no form for a va_list, so it gets the finished message. True if it has printed. */
static bool report_error(int number, bool has_place, struct complaint complaint, const char *format,
                         va_list arguments) {
    int saved_errno = errno;
    char usual[LINE_SIZE] = "";
    size_t size = (size_t)format_into(usual, sizeof usual, format, arguments) + 1;
    char *mapped = size > sizeof usual ? mmap(NULL, size, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                       : MAP_FAILED;
    errno = saved_errno;
    if (mapped != MAP_FAILED)
        format_into(mapped, size, format, arguments);
    complaint.message = mapped == MAP_FAILED ? usual : mapped;
    streams_catch_up();
    unsigned count = error_message_count;
    if (has_place)
        error_at_line(0, number, complaint.file, complaint.line, "%s", complaint.message);
    else
        error(0, number, "%s", complaint.message);
    saved_errno = errno;
    streams_note_flushed();
    char cause[128];
    complaint.program = error_print_progname ? NULL : program_invocation_name;
    complaint.cause = number ? strerror_r(number, cause, sizeof cause) : NULL;
    /* With error_one_per_line, a repeat neither prints nor exits. */
    bool has_printed = count != error_message_count;
    if (has_printed)
        record(complaint);
    if (mapped != MAP_FAILED)
        munmap(mapped, size);
    errno = saved_errno;
    return has_printed;
}

static void afterlog_on_error(int status, int number, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_error(number, false, (struct complaint){0}, format, arguments);
    va_end(arguments);
    if (status)
        exit(status);
}

static void afterlog_on_error_at_line(int status, int number, const char *file, unsigned line,
                                      const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool has_printed = report_error(number, true, (struct complaint){.file = file, .line = line},
                                    format, arguments);
    va_end(arguments);
    if (status && has_printed)
        exit(status);
}

/* The first object that defines it is the one that the executable's calls go to. */
static bool is_libcs(const char *name) {
    const struct link_map *object = _r_debug.r_map;
    while (object && !object_search(object, name))
        object = object->l_next;
    return object && object_search(object, "gnu_get_libc_version");
}

#define CALL(name) \
    { #name, afterlog_on_##name }

static void redirect_family(const struct redirection *calls, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!is_libcs(calls[i].name))
            return;
    imports_redirect_executable(calls, count);
}

/* By family, since each stands on the others' names. */
void error_calls_redirect(void) {
    static const struct redirection gnu[] = {CALL(error), CALL(error_at_line)};
    static const struct redirection bsd[] = {CALL(err),  CALL(errx),  CALL(verr),  CALL(verrx),
                                             CALL(warn), CALL(warnx), CALL(vwarn), CALL(vwarnx)};
    redirect_family(gnu, ARRAY_SIZE(gnu));
    redirect_family(bsd, ARRAY_SIZE(bsd));
}
