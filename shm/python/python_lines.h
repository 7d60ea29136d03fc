/* Decodes the table that takes a Python instruction to its line. Async-signal-safe. */
#pragma once

#include "shm/base/elf_image.h"

struct python_lines {
    memory_reader *read;
    void *context;
    uint64_t address;
    uint64_t size;
    uint32_t minor; /* of Python 3 */
    int32_t first_line;
};

/* `offset` counts bytes. Returns 0 if that instruction has no line. */
uint32_t python_line_at(const struct python_lines *lines, int64_t offset);
