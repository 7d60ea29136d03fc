/* The stacks in a report. */
#pragma once

#include "collectord/cli/report.h"

/* The innermost frame that is the program's own rather than a runtime's, or NULL. */
const json_t *thread_own_frame(const json_t *thread);

/* `focus` is one of `threads`, and is shown in full. */
void report_stacks(struct screen *screen, const json_t *threads, const json_t *focus,
                   const struct report_options *options);
