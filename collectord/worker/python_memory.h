/* Reads a stopped interpreter's memory a page at a time, and only so much of it. */
#pragma once

#include "collectord/worker/source.h"
#include "shm/python/python_stack.h"

struct python_memory;

/* NULL unless the process is stopped, and has an interpreter. The caller frees it. */
struct python_memory *python_memory_new(const struct capture *capture);
const struct python_reader *python_memory_reader(const struct python_memory *memory);
