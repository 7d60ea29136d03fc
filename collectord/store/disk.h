/* Durable writes through io_uring, or through plain system calls where it is denied. */
#pragma once

#include <liburing.h>
#include <stdbool.h>

#define DISK_BATCH_MAX 32

struct disk {
    struct io_uring ring;
    bool has_ring;
    bool ring_renames;
};

void disk_init(struct disk *disk);
void disk_done(struct disk *disk);

int disk_write(struct disk *disk, int fd, const void *data, size_t size, size_t offset);
/* Up to DISK_BATCH_MAX files and folders, side by side. */
int disk_sync(struct disk *disk, const int *fds, size_t count);
int disk_rename(struct disk *disk, int from_folder, const char *from, int to_folder,
                const char *to);
