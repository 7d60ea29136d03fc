/* The private folder that holds the socket of `run`'s own collector. */
#pragma once

#include <stddef.h>

#define SOCKET_NAME "/collector.sock"
#define SOCKET_PARENT_COUNT 4

/*
 * Makes the folder in the parent with this index, and returns its path or NULL. With an `identity`,
 * all callers get the same path, which may exist already and be anyone's. The caller frees it.
 */
char *socket_folder_make(size_t parent, const char *identity);
/* Locks the folder that ranks share. Returns a descriptor, -ENOENT, or -EPERM if it is not ours. */
int socket_folder_lock(const char *path);
/* Removes the folders of the user's collectors that were killed, as at the end of a job. */
void socket_folders_remove_stale(void);
