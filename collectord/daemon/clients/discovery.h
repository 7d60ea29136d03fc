/* Finds the segments that were made while no collector was listening. */
#pragma once

#include "collectord/daemon/state.h"

void discover_segments(struct collector *collector);
/* For one that has come with no process. Takes `fd` over. */
void discover_segment(struct collector *collector, int fd);
