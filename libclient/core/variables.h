/* The environment variables that the collector allows. No other is ever copied. */
#pragma once

/* Once, after settings_read(). */
void variables_select(void);

/* Into a new segment, also a forked child's. Async-signal-safe; the caller holds the lock. */
void variables_mirror(void);
