/* Sizes, durations and counts, for people. A function that takes `out` returns it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define AMOUNT_TEXT_SIZE 24

/* "68 B", "1.5 GiB" */
const char *size_text(uint64_t bytes, char out[AMOUNT_TEXT_SIZE]);
/* "250 ms", "2.5 s", "4 min" */
const char *duration_text(int64_t ns, char out[AMOUNT_TEXT_SIZE]);

static inline const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}
