#include "collectord/cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"

static char aside[PATH_MAX];

static void remove_and_end(int number) {
    unlink(aside);
    signal(number, SIG_DFL);
    raise(number);
}

/* A time limit ends us with a signal, and nobody would look for a hidden file. */
static void remove_at_signals(void) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        if (signal(numbers[i], remove_and_end) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
}

static int open_aside(const char *path) {
    auto_free char *folder = xstrndup(path, (size_t)(path_base(path) - path));
    int result = *folder ? make_directories(folder, 0700) : 0;
    if (result < 0)
        return result;
    /* Readers of stores skip a name that starts with a dot. */
    if ((size_t)snprintf(aside, sizeof aside, "%s.afterlog-XXXXXX", folder) >= sizeof aside)
        return -ENAMETOOLONG;
    remove_at_signals();
    int fd = mkostemp(aside, O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int output_file_begin(const char *path) {
    /* The rename would replace a device or a link rather than write to it. */
    struct stat status;
    if (!*path_base(path) || (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
        complain("cannot write %s: it is not a regular file", path);
        return -1;
    }
    int fd = open_aside(path);
    if (fd < 0)
        complain("cannot write %s: %s", path, strerror(-fd));
    return fd < 0 ? -1 : fd;
}

bool output_file_commit(int fd, const char *path) {
    if (fsync(fd) == 0 && rename(aside, path) == 0) {
        close(fd);
        return true;
    }
    complain("cannot write %s: %s", path, strerror(errno));
    output_file_abandon(fd);
    return false;
}

void output_file_abandon(int fd) {
    close(fd);
    unlink(aside);
}

bool output_file_write(const char *path, bool (*write_to)(FILE *out, const void *context),
                       const void *context) {
    int fd = output_file_begin(path);
    if (fd < 0)
        return false;
    auto_fclose FILE *out = fdopen(dup(fd), "w");
    bool is_whole = out && write_to(out, context);
    if (out && fflush(out) == 0 && !ferror(out))
        return output_file_commit(fd, path) && is_whole;
    complain("cannot write %s: %s", path, strerror(errno));
    output_file_abandon(fd);
    return false;
}
