/*
 * Bounds what a bulk writer pays, by a budget of lines on stdout. Past it, each call or buffer has
 * only its last lines recorded. Async-signal-safe. Threads may miscount, which does no harm.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Set while the budget is used up. */
extern bool flood_is_on;

/* Charges for the lines in `data`, and returns how many bytes at its start are to be left out. */
size_t flood_admit(const char *data, size_t size);
/* For a process's last words. */
void flood_refill(void);
