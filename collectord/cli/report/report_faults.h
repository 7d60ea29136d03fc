/* What the GPU's driver said, in a report. */
#pragma once

#include "collectord/cli/screen.h"
#include "collectord/model/summary.h"

void report_faults(struct screen *screen, const struct summary *summary);
/* A line for each GPU, with what it said of itself. */
void report_gpu_health(struct screen *screen, const struct summary *summary);
