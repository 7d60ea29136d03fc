/* The summary's `gpu_error`: what a GPU's runtime has said that the process cannot recover from. */
#pragma once

#include "collectord/model/json_values.h"

/* `trace` may be NULL. */
void summary_set_gpu_error(json_t *summary, const json_t *trace);
