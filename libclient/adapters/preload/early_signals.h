/*
 * Catches a crash in the constructors of the program's libraries, which run before ours. The
 * handler starts the client, and lets the signal come again.
 */
#pragma once

/* Before anything looks at or changes that signal's action. */
void early_signals_leave(int number);
void early_signals_leave_all(void);
