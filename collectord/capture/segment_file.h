/* Opens another process's segment, through paths that the process controls. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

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
