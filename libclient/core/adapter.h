/* What the preload library does differently. libafterlog itself has the plain versions. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "libclient/core/process.h"

/* False in a process that is to be left alone. */
bool adapter_allows_start(void);
/* Called once, when the client has started. */
void adapter_start(void);

enum process_role adapter_role(void);
/* Before the end of the process is saved, by `signal` or with 0 by an exit. Async-signal-safe. */
void adapter_add_last_words(int signal);

/* The real sigaction(), past the preload library's wrapper. */
int adapter_sigaction(int number, const struct sigaction *action, struct sigaction *old);
