/* Starts the client in a program that was built without it. */
#pragma once

#include <stdbool.h>

/* Declares `definition` as the program's `name`, without meeting libc's macros and inline versions.
 */
#define WRAPPER(name) __asm__(#name) __attribute__((visibility("default")))

/* False before the start, and in a process that we leave alone. Then every wrapper only passes on.
 */
extern bool preload_is_on;

/* For a filter, which would only be slowed, and might pass secrets. */
extern bool preload_skips_stdout;

/* For output from the constructor of a library, which runs before ours. Returns preload_is_on. */
bool preload_start_early(void);

/* Set once the program has asked for a second thread. */
extern bool preload_has_threads;
