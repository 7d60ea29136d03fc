/* Symbols from debuginfod for what is shown. The store is not changed. */
#pragma once

/* If DEBUGINFOD_URLS is set, all stacks that are read from now on get what its servers have. */
void debuginfod_use_if_set(void);
