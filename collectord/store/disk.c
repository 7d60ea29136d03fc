#include "collectord/store/disk.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "shm/base/util.h"

#define WRITE_SIZE_MAX ((size_t)1 << 30)

void disk_init(struct disk *disk) {
    *disk = (struct disk){0};
    if (io_uring_queue_init(DISK_BATCH_MAX, &disk->ring, 0) < 0)
        return;
    struct io_uring_probe *probe = io_uring_get_probe_ring(&disk->ring);
    disk->has_ring = probe && io_uring_opcode_supported(probe, IORING_OP_WRITE);
    disk->ring_renames = disk->has_ring && io_uring_opcode_supported(probe, IORING_OP_RENAMEAT);
    io_uring_free_probe(probe);
    if (!disk->has_ring)
        io_uring_queue_exit(&disk->ring);
}

void disk_done(struct disk *disk) {
    if (disk->has_ring)
        io_uring_queue_exit(&disk->ring);
    disk->has_ring = disk->ring_renames = false;
}

/* Returns the first failure, or else the last result. */
static int complete(struct disk *disk, size_t count) {
    int result = io_uring_submit(&disk->ring);
    if (result != (int)count)
        return result < 0 ? result : -EIO;
    while (count > 0) {
        struct io_uring_cqe *completion;
        int waited = io_uring_wait_cqe(&disk->ring, &completion);
        if (waited == -EINTR)
            continue;
        if (waited < 0)
            return waited;
        if (result >= 0)
            result = completion->res;
        io_uring_cqe_seen(&disk->ring, completion);
        count--;
    }
    return result;
}

static ssize_t write_some(struct disk *disk, int fd, const char *data, size_t size, size_t offset) {
    if (disk->has_ring) {
        io_uring_prep_write(io_uring_get_sqe(&disk->ring), fd, data, (unsigned)size, offset);
        return complete(disk, 1);
    }
    ssize_t written = pwrite(fd, data, size, (off_t)offset);
    return written < 0 ? -errno : written;
}

int disk_write(struct disk *disk, int fd, const void *data, size_t size, size_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write_some(disk, fd, (const char *)data + done,
                                     min_size(size - done, WRITE_SIZE_MAX), offset + done);
        if (written <= 0)
            return written < 0 ? (int)written : -EIO;
        done += (size_t)written;
    }
    return 0;
}

int disk_sync(struct disk *disk, const int *fds, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (disk->has_ring)
            io_uring_prep_fsync(io_uring_get_sqe(&disk->ring), fds[i], 0);
        else if (fsync(fds[i]) < 0)
            return -errno;
    }
    return disk->has_ring ? complete(disk, count) : 0;
}

int disk_rename(struct disk *disk, int from_folder, const char *from, int to_folder,
                const char *to) {
    if (!disk->ring_renames)
        return renameat(from_folder, from, to_folder, to) < 0 ? -errno : 0;
    io_uring_prep_renameat(io_uring_get_sqe(&disk->ring), from_folder, from, to_folder, to, 0);
    return complete(disk, 1);
}
