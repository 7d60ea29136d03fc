#include "libclient/adapters/preload/capture.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "shm/base/procfs.h"
#include "shm/job/job_output.h"

#define ANCESTORS_MAX 16
#define LISTINGS_MAX 64
#define ATTEMPTS_MAX 20
#define ATTEMPT_PAUSE_US 500

/* By the link's text, since following it to a file on a dead server would hang. */
static bool leads_to(int folder, const char *name, uint64_t pipe) {
    char target[sizeof "pipe:" - 1];
    struct stat status;
    return readlinkat(folder, name, target, sizeof target) == sizeof target &&
           memcmp(target, "pipe:", sizeof target) == 0 && fstatat(folder, name, &status, 0) == 0 &&
           file_hash(&status) == pipe;
}

static bool has_as_stdout(pid_t pid, uint64_t pipe) {
    int folder = process_file_open(pid, "fd");
    bool has = leads_to(folder, "1", pipe);
    close(folder);
    return has;
}

/* A link's own mode says how its descriptor was opened. */
static bool has_reading_end(pid_t pid, uint64_t pipe) {
    int folder = process_file_open(pid, "fd");
    bool has = false;
    uint64_t listing[64];
    for (long size, count = 0;
         !has && count < LISTINGS_MAX &&
         (size = syscall(SYS_getdents64, folder, listing, sizeof listing)) > 0;
         count++) {
        for (long at = 0; at < size && !has;) {
            const struct dirent64 *entry = (const void *)((const char *)listing + at);
            struct stat link;
            has = leads_to(folder, entry->d_name, pipe) &&
                  fstatat(folder, entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
                  (link.st_mode & S_IRUSR);
            at += entry->d_reclen;
        }
    }
    close(folder);
    return has;
}

static bool is_asleep(pid_t pid) {
    char stat[128];
    const char *name_end = memrchr(stat, ')', process_file_read(pid, "stat", stat, sizeof stat));
    return name_end && starts_with(name_end, ") S");
}

bool pipe_is_captured(uint64_t pipe) {
    pid_t giver = getppid();
    for (int depth = 0; depth < ANCESTORS_MAX && has_as_stdout(giver, pipe); depth++)
        giver = process_parent_of(giver);
    /* A shell also holds that end until it has forked the next command, but does not sleep so. */
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        bool was_asleep = is_asleep(giver);
        if (!has_reading_end(giver, pipe))
            return false;
        if (was_asleep)
            return true;
        sleep_us(ATTEMPT_PAUSE_US);
    }
    return false;
}
