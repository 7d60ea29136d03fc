#include "collectord/base/files.h"

#include <errno.h>
#include <fcntl.h>

#include "collectord/base/memory.h"

DIR *listing_open(int parent, const char *name) {
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing && fd >= 0)
        close(fd);
    return listing;
}

const char *listing_next(DIR *listing) {
    const struct dirent *entry;
    while (listing && (entry = readdir(listing)))
        if (entry->d_name[0] != '.')
            return entry->d_name;
    return NULL;
}

int open_regular(int parent, const char *path, int flags) {
    struct stat status;
    if (fstatat(parent, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EINVAL;
    int fd = openat(parent, path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? -errno : fd;
}

int make_directories(const char *path, mode_t mode) {
    auto_free char *prefix = xstrdup(path);
    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix, mode);
        *slash = '/';
    }
    return mkdir(path, mode) < 0 && errno != EEXIST ? -errno : 0;
}

uint64_t allocated_size(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_blocks * 512 : 0;
}
