#include "collectord/worker/mount_view.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"

/* Newer than some distributions' headers: Linux 5.6. */
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#define RESOLVE_INSIDE_ROOT 0x10
#define FUSE_MAGIC 0x65735546

static bool link_is(const char *path, const char *expected) {
    char target[64] = "";
    return readlink(path, target, sizeof target - 1) > 0 && strcmp(target, expected) == 0;
}

struct mount_view mount_view_of(pid_t pid) {
    auto_free char *root = string_printf("/proc/%d/root", pid);
    auto_free char *mounts = string_printf("/proc/%d/ns/mnt", pid);
    char name[64] = "";
    if (readlink(mounts, name, sizeof name - 1) < 0 ||
        (link_is(root, "/") &&
         (link_is("/proc/self/ns/mnt", name) || link_is("/proc/1/ns/mnt", name))))
        return (struct mount_view){-1, -1};
    /* O_PATH asks nothing of the file system, which may be the user's own FUSE server. */
    return (struct mount_view){open(root, O_PATH | O_CLOEXEC), open(mounts, O_RDONLY | O_CLOEXEC)};
}

bool root_may_end_with_process(int root_fd) {
    struct statfs file_system;
    struct stat theirs;
    struct stat ours;
    /* A diskless node's own root is often an overlay too. */
    return fstatfs(root_fd, &file_system) == 0 &&
           (file_system.f_type == OVERLAYFS_SUPER_MAGIC || file_system.f_type == FUSE_MAGIC) &&
           fstat(root_fd, &theirs) == 0 && stat("/", &ours) == 0 && !is_same_file(&theirs, &ours);
}

int open_in_root(int root_fd, const char *path) {
    const uint64_t how[] = {O_PATH | O_CLOEXEC, 0, RESOLVE_INSIDE_ROOT};
    auto_close int handle = (int)syscall(SYS_openat2, root_fd, path, how, sizeof how);
    if (handle < 0)
        return errno == ENOENT ? -ENOENT
                               : open_regular(root_fd, path + strspn(path, "/"), O_RDONLY);
    auto_free char *by_number = string_printf("/proc/self/fd/%d", handle);
    return open_regular(AT_FDCWD, by_number, O_RDONLY);
}
