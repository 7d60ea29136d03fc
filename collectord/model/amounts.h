/* Sizes and durations, rounded for people. Each function returns `out`. */
#pragma once

#include <stdint.h>

#define AMOUNT_TEXT_SIZE 24

/* "68 B", "1.5 GiB" */
const char *size_text(uint64_t bytes, char out[AMOUNT_TEXT_SIZE]);
/* "250 ms", "2.5 s", "4 min" */
const char *duration_text(int64_t ns, char out[AMOUNT_TEXT_SIZE]);
