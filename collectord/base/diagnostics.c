#include "collectord/base/diagnostics.h"

#include <errno.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "shm/base/text.h"

bool logs_to_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    auto_free char *ours =
        string_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, ours) == 0;
}

static bool uses_syslog;

void diagnostics_use_syslog(void) {
    uses_syslog = true;
    openlog("afterlog", LOG_PID, LOG_USER);
}

static void log_line(int priority, const char *format, va_list arguments) {
    char raw[2048];
    char safe[4 * sizeof raw];
    struct text message = text_over(raw, sizeof raw);
    text_vprintf(&message, format, arguments);
    text_mark_cut(&message);
    struct text line = text_over(safe, sizeof safe);
    text_append_printable(&line, message.data, message.length);
    if (uses_syslog)
        syslog(priority, "%s", line.data);
    else if (logs_to_journal())
        fprintf(stderr, "<%d>%s\n", priority, line.data);
    else
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, line.data);
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_line(LOG_WARNING, format, arguments);
    va_end(arguments);
}

void inform(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_line(LOG_INFO, format, arguments);
    va_end(arguments);
}
