#include "collectord/daemon/clients/mount_view.h"

#include <fcntl.h>
#include <unistd.h>

#include "collectord/base/memory.h"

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
