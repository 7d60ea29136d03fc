/* Keeps the segments of dead processes from filling /dev/shm where no collector takes them. */
#pragma once

/*
 * Removes this user's dead segments beyond the bound: harmless before severe, then oldest first.
 * Async-signal-safe; needs the lock.
 */
void leftovers_trim(void);
/* For a process whose failure there is no room to leave behind. */
void leftovers_count_lost_failure(void);
