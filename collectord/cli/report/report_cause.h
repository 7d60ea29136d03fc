/* The head of a report: what happened, to whom, and on which line. */
#pragma once

#include "collectord/cli/screen.h"
#include "collectord/model/stacks.h"
#include "collectord/model/summary.h"

/* `frame` is the program's own innermost frame, or NULL. In a verdict, the head does not name the
 * other rank that an incident was saved for, which may be a victim. */
void report_cause(struct screen *screen, const struct summary *summary,
                  const struct stack_frame *frame, bool is_in_verdict);
void report_source(struct screen *screen, const struct summary *summary,
                   const struct stack_frame *frame);
