/* A private file that appears under its name whole or not at all. One at a time. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Also makes the parent folders. Returns a descriptor, or complains and returns -1. */
int output_file_begin(const char *path);
/* Both close `fd`. output_file_commit() complains when it returns false. */
bool output_file_commit(int fd, const char *path);
void output_file_abandon(int fd);

/* Begins, calls `write_to` and commits. The file is kept even if `write_to` returns false. */
bool output_file_write(const char *path, bool (*write_to)(FILE *out, const void *context),
                       const void *context);
