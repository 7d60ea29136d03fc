/* Times as users type them, and as they are shown. Stored times compare as strings. */
#pragma once

#include <stdbool.h>

#include "shm/base/text.h"

struct time_range {
    char since[TIME_TEXT_LENGTH + 1]; /* empty: open */
    char until[TIME_TEXT_LENGTH + 1];
};

/* Says what is wrong when it returns false. */
bool time_parse(const char *text, char out[TIME_TEXT_LENGTH + 1]);
bool time_range_holds(const struct time_range *range, const char *stored);
bool time_range_holds_ns(const struct time_range *range, int64_t ns);

#define LOCAL_TIME_SIZE 48
/* "2026-12-25 10:15:02 CET". Returns `out`. */
const char *time_as_local(const char *stored, char out[LOCAL_TIME_SIZE]);
/* "10:15:02.123456". Returns `out`. */
const char *time_as_local_clock(const char *stored, char out[LOCAL_TIME_SIZE]);

/* The same two for nanoseconds since 1970, where 0 is unknown. */
const char *local_time_text(int64_t ns, char out[LOCAL_TIME_SIZE]);
const char *local_clock_text(int64_t ns, char out[LOCAL_TIME_SIZE]);

/* For --utc. */
void time_use_utc(void);
