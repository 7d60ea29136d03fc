/* AFTERLOG_ERROR_ON. Where it is set, matching allocates, and so is not async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

extern bool error_pattern_is_set;

void error_pattern_start(void);
bool error_pattern_matches(const char *text, size_t length);

/* For the last words of a process that may have died inside malloc(). */
void error_pattern_stop(void);
