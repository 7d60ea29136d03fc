/* A container's files, held so that its symbols can be read after its last process has ended. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Both are -1 for a process that sees the same files as the node. */
struct mount_view {
    int root_fd;
    int namespace_fd; /* without it, the mounts below the root fall away */
};

struct mount_view mount_view_of(pid_t pid);

/* True for a root that a FUSE server may be behind, as in Apptainer. It may block on that server.
 */
bool root_may_end_with_process(int root_fd);

/* Symbolic links resolve as they do for the process. Returns a descriptor or a negative errno. */
int open_in_root(int root_fd, const char *path);
