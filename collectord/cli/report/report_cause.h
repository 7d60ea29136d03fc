/* The head of a report: what happened, to whom, and on which line. */
#pragma once

#include <jansson.h>

#include "collectord/cli/screen.h"

/* `frame` is the innermost of the program's own, or NULL. */
void report_cause(struct screen *screen, const json_t *summary, const json_t *frame);
void report_source(struct screen *screen, const json_t *summary, const json_t *frame);
