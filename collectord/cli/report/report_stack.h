/* The stacks in a report. */
#pragma once

#include <jansson.h>

#include "collectord/cli/report/report.h"
#include "collectord/model/frames.h"

/* `focus` is one of `threads`, and is shown in full. */
void report_stacks(struct screen *screen, const json_t *threads, const json_t *focus,
                   const struct report_options *options);
void report_stack(struct screen *screen, const json_t *thread,
                  const struct report_options *options);

/* The caller frees these. "load_batch (io.c:88)". */
char *frame_label(const json_t *frame);
/* The call that a thread waits in, for which `call` stands unless NULL, and its innermost own
 * frames. */
char *frames_gist(const json_t *frames, const char *call);
