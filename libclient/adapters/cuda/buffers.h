/* The buffers that CUPTI fills with activity records. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Far smaller than a profiler's: CUPTI holds one back until all the work in it has finished. */
#define BUFFER_SIZE ((size_t)64 << 10)

/* It refuses none while it has memory, since some versions of CUPTI crash at a refusal. */
uint8_t *buffers_lend(void);
/* Ignores a buffer of another client of CUPTI. */
void buffers_take_back(const uint8_t *bytes);
size_t buffers_lent_count(void);
