/* Hands captured evidence to the collector and tells the user its id. Async-signal-safe. */
#pragma once

#include "shm/format/segment.h"

/* `cause` is a few words, such as "error" or "SIGSEGV". With NULL, nothing is printed. */
void incident_submit(struct evidence *evidence, const char *cause);

/* Also runs the program's callback, then waits for the collector's copy. Returns as link_wait(). */
int incident_submit_and_wait(struct evidence *evidence, const char *cause);
