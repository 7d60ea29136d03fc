/* Says where a job has met broken hardware or a fatal GPU error, whichever rule has matched. */
#pragma once

#include "collectord/analysis/finding.h"

void finding_note_gpus(struct finding *finding, const struct job *job);
