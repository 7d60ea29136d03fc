#include "shm/format/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "shm/format/segment.h"

static const struct flock owner_lock = {
    .l_type = F_WRLCK, .l_start = SEGMENT_LOCK_OWNER, .l_len = 1};

int segment_take_ownership(int fd) {
    if (fcntl(fd, F_OFD_SETLK, &owner_lock) < 0)
        return -errno;
    /* The mapping keeps the description, and so the lock, whatever the program closes. */
    void *mapping = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    madvise(mapping, 1, MADV_DONTFORK);
    return 0;
}

bool segment_has_owner(int fd) {
    struct flock lock = owner_lock;
    return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}
