/* Shares out the reading of many small files. */
#pragma once

#include <stddef.h>

/* Calls `work` for each index below `count`, on a few threads if there are many. */
void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context);
