#include "collectord/cli/run/socket_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <time.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/store/fallback.h"
#include "collectord/store/folders.h"
#include "shm/format/message.h"

/* Jobs empty $TMPDIR, /tmp and /dev/shm, but seldom /var/tmp, which Apptainer binds in. */
#define FIRST_PARENT "/var/tmp"
#define RUN_PREFIX "afterlog-run-"
#define JOB_PREFIX "afterlog-job-"
#define STALE_AFTER_SECONDS 3600

char *socket_folder_make(size_t parent, const char *identity) {
    const char *parents[SOCKET_PARENT_COUNT] = {FIRST_PARENT, SEGMENT_DIRECTORY, "/tmp",
                                                getenv("TMPDIR")};
    if (!parents[parent] || parents[parent][0] != '/')
        return NULL;
    char *path = identity ? string_printf("%s/" JOB_PREFIX "%016" PRIx64, parents[parent],
                                          hash_string(identity))
                          : concat(parents[parent], "/" RUN_PREFIX "XXXXXX", NULL);
    if (strlen(path) + sizeof SOCKET_NAME <= SOCKET_PATH_SIZE &&
        (identity ? mkdir(path, S_IRWXU) == 0 || errno == EEXIST : mkdtemp(path) != NULL))
        return path;
    free(path);
    return NULL;
}

int socket_folder_lock(const char *path) {
    struct stat status;
    int fd = open(path, FOLDER_FLAGS);
    if (fd < 0)
        return errno == ENOENT ? -ENOENT : -EPERM;
    int result = fstat(fd, &status) < 0 || status.st_uid != geteuid() || (status.st_mode & 077) ||
                         flock(fd, LOCK_EX) < 0
                     ? -EPERM
                 : fstat(fd, &status) < 0 || status.st_nlink == 0 ? -ENOENT
                                                                  : fd;
    if (result < 0)
        close(fd);
    return result;
}

static void remove_if_stale(const char *folder) {
    auto_free char *socket = concat(folder, SOCKET_NAME, NULL);
    auto_free char *info = concat(socket, COLLECTOR_INFO_SUFFIX, NULL);
    struct stat status;
    if (!is_private_folder(folder) || lstat(socket, &status) < 0 || !S_ISSOCK(status.st_mode) ||
        status.st_mtime > time(NULL) - STALE_AFTER_SECONDS)
        return;
    auto_close int lock = socket_folder_lock(folder);
    auto_close int connection = collector_connect(socket, SOCK_NONBLOCK);
    if (lock < 0 || connection != -ECONNREFUSED)
        return;
    unlink(socket);
    unlink(info);
    rmdir(folder);
}

/* Nothing empties FIRST_PARENT at the end of a job or at boot. */
void socket_folders_remove_stale(void) {
    auto_closedir DIR *listing = opendir(FIRST_PARENT);
    for (const char *name; (name = listing_next(listing));) {
        auto_free char *folder = concat(FIRST_PARENT "/", name, NULL);
        if (starts_with(name, RUN_PREFIX) || starts_with(name, JOB_PREFIX))
            remove_if_stale(folder);
    }
}
