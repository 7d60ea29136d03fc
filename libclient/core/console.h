/* The lines that afterlog prints. Async-signal-safe. */
#pragma once

#include "shm/base/text.h"
#include "shm/format/site.h"

/* One write to a pipe of this size is never mixed with another. */
#define CONSOLE_LINE_SIZE 4096

void console_start(void);

/* To stderr and AFTERLOG_FILE. Before an abort it waits only briefly for a stderr that is full. */
void console_record(const struct site *site, const struct text *message,
                    char buffer[CONSOLE_LINE_SIZE + 1], bool aborts);

/* "afterlog: " and the parts, to stderr. Never in a helper or with the console off, and
 * dropped if stderr is full. */
void console_notice(const char *const *parts, size_t count);
