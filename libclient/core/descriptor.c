#include "libclient/core/descriptor.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/base/util.h"

/* Higher numbers would make the kernel grow the process's table. */
#define HIGHEST_NUMBER 1024
#define NUMBERS_KEPT 8

void descriptor_adopt(struct descriptor *descriptor, int fd) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int lowest = (int)min_size(limit.rlim_cur, HIGHEST_NUMBER) - NUMBERS_KEPT;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, lowest > STDERR_FILENO ? lowest : STDERR_FILENO + 1);
    if (moved >= 0) {
        close(fd);
        fd = moved;
    }
    struct stat status = {0};
    fstat(fd, &status);
    *descriptor = (struct descriptor){fd, status.st_dev, status.st_ino};
}

int descriptor_get(struct descriptor *descriptor) {
    struct stat status;
    if (descriptor->fd >= 0 &&
        (fstat(descriptor->fd, &status) < 0 || status.st_dev != descriptor->device ||
         status.st_ino != descriptor->inode))
        descriptor->fd = -1;
    return descriptor->fd;
}

void descriptor_close(struct descriptor *descriptor) {
    if (descriptor_get(descriptor) >= 0)
        close(descriptor->fd);
    descriptor->fd = -1;
}
