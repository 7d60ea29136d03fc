/* Sizes, durations and counts as people type them. A parser returns NULL, or what is wrong. */
#pragma once

#include <stdint.h>

#include "shm/base/text.h"

const char *parse_size(const char *text, uint64_t *bytes);
const char *parse_duration(const char *text, uint64_t *milliseconds);
const char *parse_count(const char *text, uint64_t *count);

/* In the largest unit that loses nothing. */
void text_append_size(struct text *text, uint64_t bytes);
void text_append_duration(struct text *text, uint64_t milliseconds);
