/* Values of options that several verbs take. Each says what is wrong when it returns false. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool option_count(const char *option, const char *text, uint64_t *count);
