/* Notes the C++ exception with which a thread ends the process. Async-signal-safe. */
#pragma once

#include "libclient/crash/evidence.h"

/* Returns the bytes of `out` that it used, or 0 if there is no exception. */
size_t exception_note(const struct trigger *trigger, struct exception_note *out);

/* How long that has held the process, which comes off its wait for the collector. */
int64_t exception_delay_ns(void);
