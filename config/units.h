/* Sizes, durations and counts as people type them. Each returns NULL, or what is wrong. */
#pragma once

#include <stdint.h>

const char *parse_size(const char *text, uint64_t *bytes);
const char *parse_duration(const char *text, uint64_t *milliseconds);
const char *parse_count(const char *text, uint64_t *count);
