/* The GPU section of a report: devices, failed calls, and launches that nothing has cleared. */
#pragma once

#include <jansson.h>

#include "collectord/cli/screen.h"

/* `trace` may be NULL. With `lines_max` 0, each launch has a line of its own. */
void report_gpu(struct screen *screen, const json_t *trace, size_t lines_max);
/* The same for `--json`: the trace without its totals, or null. */
json_t *report_gpu_json(json_t *trace);
