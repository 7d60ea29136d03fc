/* Shares out the reading of many small files. */
#pragma once

#include <stddef.h>

/* Calls `work` for each index below `count`, on several threads if that takes a while. */
void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context);
