/* Room to format in, off the stack, which may be a small thread's or a signal's. Async-signal-safe.
 */
#pragma once

#include "libclient/core/console.h"
#include "shm/format/format.h"

struct scratch {
    char format[FORMAT_LENGTH_MAX + 2];
    char message[CONSOLE_LINE_SIZE];
    char line[CONSOLE_LINE_SIZE + 1];
};

/* NULL if there is no memory. */
struct scratch *scratch_take(void);
void scratch_give_back(struct scratch *scratch);
