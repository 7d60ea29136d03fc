/* The stacks in a report. */
#pragma once

#include "collectord/cli/report/report.h"
#include "collectord/model/stacks.h"

/* Shows the first thread, which must exist, in full. */
void report_stacks(struct screen *screen, const struct stacks *stacks,
                   const struct report_options *options);
void report_stack(struct screen *screen, const struct stack_thread *thread,
                  const struct report_options *options);
/* Where the coroutines wait. `lines_max` is 0 for all. */
void report_awaits(struct screen *screen, const struct summary *summary, size_t lines_max);
