/* The lines that afterlog prints. Async-signal-safe. */
#pragma once

#include "shm/site.h"
#include "shm/text.h"

/* One write to a pipe of this size is never mixed with another. */
#define CONSOLE_LINE_SIZE 4096

/* To stderr and AFTERLOG_FILE. */
void console_record(const struct site *site, const struct text *message);

/* "afterlog: " and the parts, to stderr. Dropped if stderr is full, so it never blocks. */
void console_notice(const char *const *parts, size_t count);
