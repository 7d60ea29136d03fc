/* Reads this process's own memory without faulting. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Remembers the last page found readable. Zero it to start. */
struct memory_probe {
    uint64_t readable_page;
};

/* Copies up to the first unreadable page, and returns the bytes copied. */
size_t memory_copy(struct memory_probe *probe, uint64_t address, void *out, size_t size);

/* A memory_reader, whose context is a memory_probe. */
bool memory_read(void *probe, uint64_t address, void *out, size_t size);
