/* Shows a child that ran no fork handlers, as after _Fork() or a raw clone, that it is one. */
#pragma once

#include <stdbool.h>

#include "libclient/include/afterlog.h"

/* At the start, and in a child once it has dropped its parent's state. Async-signal-safe. */
void fork_mark_set(void);

/* True while the client's state is still that of the parent. */
static inline bool fork_mark_is_wiped(void) {
    return __builtin_expect(!*afterlog_unforked_v1, 0);
}
