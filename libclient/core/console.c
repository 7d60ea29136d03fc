#include "libclient/core/console.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "shm/base/util.h"

#define FILE_LOCK_ATTEMPTS 100
#define ABORT_TIMEOUT_MS 200

static bool had_stderr;
static struct stat first_stderr;

/* A raw system call, since the preload library would make a second record of the line. */
static ssize_t write_unrecorded(int fd, const char *data, size_t size) {
    return syscall(SYS_write, fd, data, size);
}

/* A closed pipe or a file size limit must not kill a program that wrote nothing itself. */
static void write_quietly(int fd, const struct text *line, const struct guard *guard) {
    /* The write may block, and the program must stay killable meanwhile. */
    sigset_t mask = guard->mask;
    sigset_t guarded;
    sigaddset(&mask, SIGPIPE);
    sigaddset(&mask, SIGXFSZ);
    pthread_sigmask(SIG_SETMASK, &mask, &guarded);
    sigset_t pending_before;
    sigpending(&pending_before);

    ssize_t written = 0;
    for (size_t done = 0; done<line->length; done += written> 0 ? (size_t)written : 0)
        if ((written = write_unrecorded(fd, line->data + done, line->length - done)) <= 0 &&
            errno != EINTR)
            break;
    int raised = errno == EPIPE ? SIGPIPE : SIGXFSZ;
    if (written < 0 && (errno == EPIPE || errno == EFBIG) &&
        !sigismember(&pending_before, raised)) {
        sigemptyset(&mask);
        sigaddset(&mask, raised);
        sigtimedwait(&mask, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &guarded, NULL);
}

void console_start(void) {
    had_stderr = fstat(STDERR_FILENO, &first_stderr) == 0;
}

/*
 * A program that closes every descriptor may open a data file as number 2. One that means the new
 * file as its stderr appends to it, or has it as stdout too.
 */
static bool stderr_is_someone_elses(void) {
    struct stat now;
    struct stat output;
    if (fstat(STDERR_FILENO, &now) < 0 || is_same_file(&now, &first_stderr) ||
        isatty(STDERR_FILENO) || (had_stderr && !segment_fd_was_closed()))
        return false;
    return !(fcntl(STDERR_FILENO, F_GETFL) & O_APPEND) &&
           !(fstat(STDOUT_FILENO, &output) == 0 && is_same_file(&now, &output));
}

/* A negative `timeout_ms` blocks, as the program's own writes would. */
static void write_to_stderr(const struct text *line, const struct guard *guard, int timeout_ms) {
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (!stderr_is_someone_elses() && (timeout_ms < 0 || poll(&output, 1, timeout_ms) == 1))
        write_quietly(STDERR_FILENO, line, guard);
}

/* Opened for each line, so that rotation works and no descriptor stays in the program's way. */
static void append_to_file(const struct text *line, const struct guard *guard) {
    static bool complained;
    int fd = open(settings.file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
                  0666);
    if (fd < 0) {
        const char *parts[] = {"cannot open AFTERLOG_FILE ", settings.file};
        if (swap_if(&complained, false, true))
            console_notice(parts, ARRAY_SIZE(parts));
        return;
    }
    /* O_APPEND alone is not atomic on NFS. A stopped holder of the lock delays us only briefly. */
    struct flock lock = {.l_type = F_WRLCK};
    for (int i = 0; i < FILE_LOCK_ATTEMPTS && fcntl(fd, F_OFD_SETLK, &lock) < 0 && errno == EAGAIN;
         i++)
        sleep_us(50);
    write_quietly(fd, line, guard);
    lock.l_type = F_UNLCK;
    fcntl(fd, F_OFD_SETLK, &lock);
    close(fd);
}

static void append_field(struct text *line, const char *before, const char *value) {
    if (!value || !*value)
        return;
    text_append(line, before);
    text_append_escaped(line, value, strlen(value));
}

static void append_number(struct text *line, const char *before, uint64_t value) {
    text_append(line, before);
    text_append_number(line, value, 10, 1);
}

/* The line's buffer has one byte more than line->size. */
static void end_line(struct text *line) {
    text_mark_cut(line);
    line->size++;
    text_append(line, "\n");
}

void console_record(const struct site *site, const struct text *message,
                    char buffer[CONSOLE_LINE_SIZE + 1], bool aborts) {
    static const char *const labels[] = {"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"};
    struct guard guard;
    guard_begin(&guard);
    struct text line = text_over(buffer, CONSOLE_LINE_SIZE);
    text_append_time(&line, clock_ns(CLOCK_REALTIME));
    append_field(&line, " ", labels[site->level]);
    append_number(&line, " pid ", (uint64_t)getpid());
    append_number(&line, " tid ", (uint64_t)syscall(SYS_gettid));
    if (settings.place.rank >= 0)
        append_number(&line, " rank ", (uint64_t)settings.place.rank);
    append_field(&line, " ", site->component);
    if (site->file && *site->file) {
        append_field(&line, " ", path_base(site->file));
        append_number(&line, ":", site->line);
    }
    append_field(&line, " ", site->function);
    text_append(&line, ": ");
    bool ends_with_newline = message->length && message->data[message->length - 1] == '\n';
    text_append_escaped(&line, message->data, message->length - ends_with_newline);
    end_line(&line);

    if (settings.file[0])
        append_to_file(&line, &guard);
    write_to_stderr(&line, &guard, aborts ? ABORT_TIMEOUT_MS : -1);
    guard_end(&guard);
}

void console_notice(const char *const *parts, size_t count) {
    /* A helper's stderr is often its parent's input. */
    if (process_role() == ROLE_HELPER || !settings_reaches(AFTERLOG_THRESHOLD_CONSOLE, LEVEL_FATAL))
        return;
    struct guard guard;
    guard_begin(&guard);
    char buffer[512 + 1];
    struct text line = text_over(buffer, sizeof buffer - 1);
    text_append(&line, "afterlog: ");
    for (size_t i = 0; i < count; i++)
        append_field(&line, "", parts[i]);
    end_line(&line);
    write_to_stderr(&line, &guard, 0);
    guard_end(&guard);
}
