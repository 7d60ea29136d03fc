/* Tells of the segments that were removed unsaved while no collector ran. */
#pragma once

#include <stdbool.h>

/* Once, since it resets the counts. Only root can tell of all users'. */
void report_lost_segments(bool of_all_users);
