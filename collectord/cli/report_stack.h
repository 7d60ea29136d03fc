/* The stacks in a report. */
#pragma once

#include "collectord/cli/report.h"
#include "collectord/store/frames.h"

/* `focus` is one of `threads`, and is shown in full. */
void report_stacks(struct screen *screen, const json_t *threads, const json_t *focus,
                   const struct report_options *options);
