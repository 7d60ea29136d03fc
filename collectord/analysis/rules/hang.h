/* Finds the rank that the others wait for. */
#pragma once

#include "collectord/analysis/verdict.h"

/* From what is shown of each rank, sets the cause, the suspects and the states. */
void verdict_find_awaited(struct verdict *verdict);

/* After that: true if later incidents show that those concerned had not moved on. */
bool verdict_hang_has_lasted(const struct verdict *verdict);
