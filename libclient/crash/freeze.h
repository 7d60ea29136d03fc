/*
 * Stops the other threads of a process that is dying. Alone it would be gone at once; while we save
 * it, they could exit, call exec or write files. Async-signal-safe.
 */
#pragma once

#include <stdbool.h>

/* While it is set, this thread is doing something that the dying one needs finished. */
extern __thread bool freeze_must_wait __attribute__((tls_model("initial-exec")));

/* The caller itself is not frozen from then on. */
void freeze_other_threads(void);
/* In case the process survives after all, as under a debugger. */
void freeze_end_soon(void);
void freeze_forget_parent(void);
