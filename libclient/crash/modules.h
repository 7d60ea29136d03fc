/* The list of loaded ELF objects, for unwinding after the process is gone. Async-signal-safe. */
#pragma once

#include <stddef.h>

/* Writes module entries to `out` while they fit, and returns their size. */
size_t modules_list(char *out, size_t size);
/* Before the first modules_list(). */
void modules_start(void);
