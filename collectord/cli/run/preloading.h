/* Has a command's processes load the preload library. */
#pragma once

#include <stdbool.h>

/* Sets LD_PRELOAD. Unless `quiet`, says what cannot be recorded of `program`, and then returns
 * false. */
bool preloading_prepare(const char *program, bool quiet);
/* False if LD_PRELOAD cannot be given the adapter. */
bool preloading_add_mpi(void);
