/* Says where a job has met broken hardware or a fatal GPU error, whichever rank failed first. */
#pragma once

#include "collectord/analysis/verdict.h"

void verdict_note_gpus(struct verdict *verdict);
