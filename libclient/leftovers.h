/* Keeps the segments of dead processes from filling /dev/shm where no collector takes them. */
#pragma once

/* Removes this user's oldest dead segments beyond the bound. Async-signal-safe; needs the lock. */
void leftovers_trim(void);
