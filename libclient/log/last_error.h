/* A thread's latest error, for afterlog_last_error(). Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void last_error_set(const char *message);
/* Leaves the formatting to whoever asks. False if it is too large for that. */
bool last_error_defer(const char *format, const void *arguments, size_t size);
