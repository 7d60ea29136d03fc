/* What the GPU's driver said, in a report. */
#pragma once

#include <jansson.h>

#include "collectord/cli/screen.h"

void report_faults(struct screen *screen, const json_t *summary);
