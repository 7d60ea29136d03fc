/* The lines of `afterlog doctor`. */
#pragma once

#include <stdbool.h>

/* Print one line of the checklist, and return whether the check passed. */
__attribute__((format(printf, 2, 3))) bool found_well(const char *subject, const char *format, ...);
__attribute__((format(printf, 3, 4))) bool check_failed(const char *subject, const char *remedy,
                                                        const char *format, ...);
