/* A child of fork has no segment until it records something, so it is saved through its parent. */
#pragma once

#include "collectord/worker/state.h"

/* Tells the supervisor of the process's forks, and returns how many children of any kind it has. */
size_t forks_report(const struct work *work);

/* Replaces the parent's mapped segment with an empty one that describes the fork. */
int forks_stand_in(struct worker *worker);
