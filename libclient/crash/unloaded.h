/* Remembers the libraries that were unloaded last, since a call into one has no other trace. */
#pragma once

#include <stdint.h>

struct unloaded_library {
    uint64_t start;
    uint64_t end;
    char name[112];
};

void unloaded_add(const struct unloaded_library *library);
/* The newest that lay at that address, or "". Async-signal-safe. */
const char *unloaded_name_at(uint64_t address);
