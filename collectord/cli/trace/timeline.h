/* The records of incidents in Chrome's Trace Event Format, which Perfetto opens. */
#pragma once

#include "collectord/store/reader.h"

/* The incidents are of distinct processes. False, after a complaint, if one is damaged. */
bool timeline_write(FILE *out, struct incident *const *incidents, size_t count);
