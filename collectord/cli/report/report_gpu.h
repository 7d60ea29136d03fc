/* The GPU section of a report: devices, failed calls, and launches that nothing has cleared. */
#pragma once

#include "collectord/cli/screen.h"
#include "collectord/model/trace.h"

/* `trace` may be NULL. With `lines_max` 0, each launch has a line of its own. */
void report_gpu(struct screen *screen, const struct trace *trace, size_t lines_max);
