/* Describes a loaded ELF object from its headers in memory. Async-signal-safe. */
#pragma once

#include <stdbool.h>

#include "shm/format/segment.h"

/* True if all `size` bytes were read. */
typedef bool memory_reader(void *context, uint64_t address, void *out, size_t size);

/* Fills in everything but `size`. False if no ELF header is at `address`. */
bool elf_image_describe(memory_reader *read, void *context, uint64_t address,
                        struct module_entry *out);
