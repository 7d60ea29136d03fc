/* Small files of /proc and /sys. Async-signal-safe, but they may change errno. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Ends it with NUL. Returns its length, or 0. */
size_t read_small_file(const char *path, char *out, size_t size);

/* Returns a descriptor for /proc/PID/NAME, or -1. */
int process_file_open(pid_t pid, const char *name);
size_t process_file_read(pid_t pid, const char *name, char *out, size_t size);

/* 0 if unknown. */
pid_t process_parent_of(pid_t pid);
bool process_descends_from(pid_t ancestor);
