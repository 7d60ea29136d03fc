/* Lets what was found on the nodes change a verdict's advice, and tells of it. It names no rank. */
#pragma once

#include "collectord/analysis/finding.h"

void finding_weigh_nodes(struct finding *finding, const struct job *job);
