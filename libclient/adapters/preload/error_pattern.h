/* AFTERLOG_ERROR_ON. Matching is async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

extern bool error_pattern_is_set;

void error_pattern_start(void);
bool error_pattern_matches(const char *text, size_t length);

/* For the last words of a process, whose death is the incident. */
void error_pattern_stop(void);
