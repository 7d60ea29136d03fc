/* Reads this process's own memory without faulting. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies up to the first unreadable page, and returns the bytes copied. */
size_t memory_copy(uint64_t address, void *out, size_t size);

/* Saves system calls when small reads lie close together. Zero it to start. */
struct memory_window {
    uint64_t address;
    size_t size;
    char bytes[1024];
};

/* A memory_reader, whose context is a memory_window. */
bool memory_read(void *window, uint64_t address, void *out, size_t size);
