/* What the verbs print for --json. */
#pragma once

#include <jansson.h>

#include "collectord/store/reader.h"

/* Prints one line on stdout. */
void print_json(const json_t *json);

/* The trace without its totals, or null for NULL. */
json_t *report_gpu_json(const struct trace *trace);
/* Prints the summary with `threads` and `gpu`. False, after a complaint, if it is damaged. */
bool print_incident_json(const struct incident *incident, bool with_internal_frames);
