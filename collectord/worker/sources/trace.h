/* Builds the content of trace.json. */
#pragma once

#include <jansson.h>

#include "collectord/symbols/trace_totals.h"

/* NULL if the process has none. The caller frees it. */
struct trace_chunk *trace_chunk_copy(const struct segment_reader *reader);

/* As things stood at `until_ticks`, but for the totals. NULL if there is nothing to tell. */
json_t *trace_file_json(const struct trace_chunk *chunk, struct trace_totals *totals,
                        const struct clock_scale *scale, uint64_t until_ticks);
