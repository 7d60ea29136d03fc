/* Lines on stderr, or in the journal. */
#pragma once

#include <stdbool.h>

/* One line on stderr, after the program's name, with control characters escaped. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
/* The same for what is no problem. */
__attribute__((format(printf, 1, 2))) void inform(const char *format, ...);
/* For a process that has no stderr. */
void diagnostics_use_syslog(void);
/* True if stderr is the journal's, and then those two give a priority in place of the name. */
bool logs_to_journal(void);
