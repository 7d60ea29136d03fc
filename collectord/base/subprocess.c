#include "collectord/base/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "collectord/base/event_loop.h"
#include "collectord/base/files.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

static pid_t loop_pid;

static int next_kept(const int *kept, size_t count, int from) {
    int next = INT_MAX;
    for (size_t i = 0; i < count; i++)
        if (kept[i] >= from && kept[i] < next)
            next = kept[i];
    return next;
}

static bool close_gaps(const int *kept, size_t count) {
    for (int from = STDERR_FILENO + 1;;) {
        int next = next_kept(kept, count, from);
        if (next > from && syscall(SYS_close_range, from, next - 1, 0) < 0)
            return false;
        if (next == INT_MAX)
            return true;
        from = next + 1;
    }
}

static bool close_listed(const int *kept, size_t count) {
    auto_closedir DIR *listing = listing_open(AT_FDCWD, "/proc/self/fd");
    for (const char *name; (name = listing_next(listing));) {
        int fd = (int)strtol(name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(listing) && next_kept(kept, count, fd) != fd)
            close(fd);
    }
    return listing;
}

bool close_all_but(const int *kept, size_t count) {
    return close_gaps(kept, count) || close_listed(kept, count);
}

void subprocess_die_with_parent(void) {
    /* A later collector takes the work over, and must not find us still at it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    if (getppid() != loop_pid)
        _exit(EXIT_FAILURE);
}

static void forget(struct subprocess *child) {
    child->pid = 0;
    child->exit_watch = sd_event_source_disable_unref(child->exit_watch);
    timer_cancel(&child->deadline);
}

static int on_child_exit(sd_event_source *source, const siginfo_t *info, void *context) {
    (void)source;
    struct subprocess *child = context;
    forget(child);
    child->on_end(child->context, info->si_code == CLD_EXITED ? W_EXITCODE(info->si_status, 0)
                                                              : W_EXITCODE(0, info->si_status));
    return 0;
}

/* With its process group, if it has made one. */
static void kill_child(const struct subprocess *child) {
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL);
}

static void on_deadline(void *context) {
    struct subprocess *child = context;
    child->is_late = true;
    kill_child(child);
    if (child->on_late)
        child->on_late(child->context);
}

pid_t subprocess_fork(struct subprocess *child, sd_event *event, uint64_t timeout_ms,
                      const int *kept, size_t kept_count) {
    loop_pid = getpid();
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0) {
        /* Other users' segments must never reach a process that becomes a user. */
        if (!close_all_but(kept, kept_count))
            _exit(EXIT_FAILURE);
        subprocess_die_with_parent();
        return 0;
    }
    int result = sd_event_add_child(event, &child->exit_watch, pid, WEXITED, on_child_exit, child);
    if (result < 0) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return result;
    }
    child->pid = pid;
    child->is_late = false;
    timer_arm(event, &child->deadline, (int64_t)timeout_ms * NS_PER_MS, on_deadline, child);
    return pid;
}

void subprocess_done(struct subprocess *child) {
    if (child->pid)
        kill_child(child);
    forget(child);
}
