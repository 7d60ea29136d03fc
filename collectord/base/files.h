/* Scoped descriptors and streams, and careful opening of what users may have put in our way. */
#pragma once

#include <dirent.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static inline void close_fd(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline void close_listing(DIR **listing) {
    if (*listing)
        closedir(*listing);
}

static inline void close_file(FILE **file) {
    if (*file)
        fclose(*file);
}

#define auto_close __attribute__((unused, cleanup(close_fd)))
#define auto_closedir __attribute__((unused, cleanup(close_listing)))
#define auto_fclose __attribute__((unused, cleanup(close_file)))

/* Does not follow a final symbolic link. Leaves errno set on failure. */
DIR *listing_open(int parent, const char *name);
/* The next name that does not start with a dot, or NULL. */
const char *listing_next(DIR *listing);

/* Never blocks on a FIFO or opens a device. Returns a descriptor or a negative errno. */
int open_regular(int parent, const char *path, int flags);

/* Like mkdir -p. */
int make_directories(const char *path, mode_t mode);

/* The bytes in its blocks, which for shared memory is what it costs. 0 if `fd` is -1. */
uint64_t allocated_size(int fd);
