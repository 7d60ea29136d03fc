/* Turns CUPTI's activity records into completions: device times, and the sizes of copies. */
#pragma once

#include <stdbool.h>

/* Says why, if there will be none. */
void activity_start(void);
/* CUPTI has shut itself down, and another call would start it again. */
void activity_stop(void);

/* Leaves the activity records to a profiler. False if we had none. */
bool activity_give_up(void);

/* These two are for the helper thread. A forced flush also drops the records of unfinished work. */
void activity_flush(bool is_forced);
void activity_tick(void);
