#include "collectord/daemon/monitors/log_follower.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "collectord/base/event_loop.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "config/config.h"

#define KMSG_DEVICE makedev(1, 11)
/* /dev/kmsg refuses a read with no room for its whole record. */
#define READ_SIZE 8192
#define LINE_SIZE 2048
/* A flood must not keep the loop from its clients. */
#define READS_PER_TURN 32
#define READS_TO_CATCH_UP 4096

struct log_follower {
    sd_event *event;
    char *path;
    struct log_handlers handlers;
    int fd;
    int error;
    struct stat status;
    sd_event_source *watch;
    sd_event_source *folder_watch; /* NULL for a log that is never replaced */
    struct timer next_turn;
    bool is_reading;

    char line[LINE_SIZE]; /* the start of a longer one */
    size_t length;
    size_t history_left; /* bytes that a FIFO held when it was opened */
};

static void take_bytes(struct log_follower *follower, const char *bytes, size_t size) {
    size_t history = min_size(size, follower->history_left);
    follower->history_left -= history;
    for (size_t i = history; i < size; i++) {
        /* A file that was cut short under its writer has a hole in front. */
        if (bytes[i] == '\0' || bytes[i] == '\r')
            continue;
        if (bytes[i] == '\n') {
            follower->line[follower->length] = '\0';
            follower->length = 0;
            follower->handlers.on_line(follower->handlers.context, follower->line);
        } else if (follower->length < LINE_SIZE - 1) {
            follower->line[follower->length++] = bytes[i];
        }
    }
}

static void rewind_if_truncated(struct log_follower *follower) {
    struct stat status;
    if (S_ISREG(follower->status.st_mode) && fstat(follower->fd, &status) == 0 &&
        status.st_size < lseek(follower->fd, 0, SEEK_CUR)) {
        lseek(follower->fd, 0, SEEK_SET);
        follower->length = 0;
    }
}

/* Returns true at the end of what there is. */
static bool read_some(struct log_follower *follower, size_t reads) {
    rewind_if_truncated(follower);
    while (reads--) {
        char bytes[READ_SIZE];
        ssize_t size = read(follower->fd, bytes, sizeof bytes);
        if (size > 0)
            take_bytes(follower, bytes, (size_t)size);
        else if (size < 0 && errno == EPIPE)
            follower->handlers.on_overrun(follower->handlers.context);
        else
            return true;
    }
    return false;
}

static void close_log(struct log_follower *follower) {
    follower->watch = sd_event_source_disable_unref(follower->watch);
    close_fd(&follower->fd);
    follower->length = follower->history_left = 0;
}

static bool is_kmsg(const struct stat *status) {
    return S_ISCHR(status->st_mode) && status->st_rdev == KMSG_DEVICE;
}

static void follow(struct log_follower *follower, size_t reads);

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *follower) {
    (void)source;
    (void)fd;
    (void)events;
    follow(follower, READS_PER_TURN);
    return 0;
}

static int on_change(sd_event_source *source, const struct inotify_event *change, void *follower) {
    (void)source;
    (void)change;
    follow(follower, READS_PER_TURN);
    return 0;
}

static int open_log(struct log_follower *follower) {
    struct stat *status = &follower->status;
    if (stat(follower->path, status) < 0)
        return -errno;
    if (!is_kmsg(status) && !S_ISFIFO(status->st_mode) && !S_ISREG(status->st_mode))
        return -EINVAL;
    follower->fd = open(follower->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (follower->fd < 0 || fstat(follower->fd, status) < 0)
        return -errno;
    /* By edge, since a FIFO whose last writer has gone stays readable. */
    if (!S_ISREG(status->st_mode))
        return sd_event_add_io(follower->event, &follower->watch, follower->fd, EPOLLIN | EPOLLET,
                               on_readable, follower);
    return sd_event_add_inotify(follower->event, &follower->watch, follower->path, IN_MODIFY,
                                on_change, follower);
}

static void reopen(struct log_follower *follower) {
    close_log(follower);
    int result = open_log(follower);
    follower->error = result < 0 ? result : 0;
    if (follower->error)
        close_log(follower);
}

static bool is_replaced(const struct log_follower *follower) {
    struct stat named;
    return follower->folder_watch && stat(follower->path, &named) == 0 &&
           (follower->fd < 0 || !is_same_file(&named, &follower->status));
}

static void on_next_turn(void *follower);

static void follow(struct log_follower *follower, size_t reads) {
    if (follower->is_reading)
        return;
    follower->is_reading = true;
    bool is_at_end = follower->fd < 0 || read_some(follower, reads);
    if (is_at_end && is_replaced(follower)) {
        reopen(follower);
        is_at_end = follower->fd < 0 || read_some(follower, reads);
    }
    if (!is_at_end)
        timer_arm(follower->event, &follower->next_turn, 0, on_next_turn, follower);
    follower->is_reading = false;
}

static void on_next_turn(void *follower) {
    follow(follower, READS_PER_TURN);
}

/* For new names only, not for changes in the folder's files, which would wake us for every other
 * log. */
static int watch_folder(struct log_follower *follower) {
    auto_free char *copy = xstrdup(follower->path);
    return sd_event_add_inotify(follower->event, &follower->folder_watch, dirname(copy),
                                IN_CREATE | IN_MOVED_TO, on_change, follower);
}

static void skip_history(struct log_follower *follower) {
    int held = 0;
    if (!S_ISFIFO(follower->status.st_mode))
        lseek(follower->fd, 0, SEEK_END);
    else if (ioctl(follower->fd, FIONREAD, &held) == 0)
        follower->history_left = (size_t)held;
}

struct log_follower *log_follower_new(sd_event *event, const char *path,
                                      struct log_handlers handlers) {
    struct log_follower *follower = xmalloc(sizeof *follower);
    *follower = (struct log_follower){
        .event = event, .path = xstrdup(path), .handlers = handlers, .fd = -1};
    struct stat status;
    bool is_never_replaced =
        stat(path, &status) == 0 ? is_kmsg(&status) : strcmp(path, DEFAULT_KERNEL_LOG) == 0;
    int result = is_never_replaced ? 0 : watch_folder(follower);
    if (result < 0) {
        follower->error = result;
        return follower;
    }
    reopen(follower);
    if (!follower->error)
        skip_history(follower);
    return follower;
}

void log_follower_free(struct log_follower *follower) {
    if (!follower)
        return;
    close_log(follower);
    timer_cancel(&follower->next_turn);
    sd_event_source_disable_unref(follower->folder_watch);
    free(follower->path);
    free(follower);
}

int log_follower_error(const struct log_follower *follower) {
    return follower->error;
}

bool log_follower_is_kmsg(const struct log_follower *follower) {
    return !follower->error && is_kmsg(&follower->status);
}

void log_follower_catch_up(struct log_follower *follower) {
    follow(follower, READS_TO_CATCH_UP);
}
