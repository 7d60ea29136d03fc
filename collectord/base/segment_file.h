/* Opens another process's segment, through paths that the process controls. */
#pragma once

#include <dirent.h>
#include <stdint.h>
#include <sys/types.h>

#include "collectord/base/files.h"

/*
 * Opens only a regular file on a tmpfs: a descriptor may be a device or on a FUSE mount. `flags` is
 * the access mode, and perhaps O_NOFOLLOW. Returns a descriptor or a negative errno.
 */
int open_if_shared_memory(int folder, const char *name, int flags);

/*
 * Opens, for reading, the segment that this process writes, and reads none of it. Returns a
 * descriptor, -ENODATA if it has none, -ESTALE if it has one that no path leads to, or -EACCES.
 */
int segment_file_open(pid_t pid, uint64_t *id);

/* In a listing of /proc/PID/fd, the next descriptor whose file has `part` in its name, or NULL. */
const char *descriptor_next_named(DIR *listing, const char *part);
uint64_t segment_id_of_name(const char *name);
