/* What every verdict says beside its rule's finding. */
#pragma once

#include "collectord/analysis/finding.h"

/* Adds what became of the other ranks, the suspects' hosts, and the confidence and the advice that
 * the rule has left open. */
void finding_conclude(struct finding *finding, const struct job *job);
