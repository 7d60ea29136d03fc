/* The part of the segment that holds launches, failed calls and devices. */
#pragma once

#include "shm/format/trace.h"

/* Made on first use. NULL if there is no room. */
struct trace_chunk *trace_chunk(void);
void trace_chunk_forget_parent(void);
