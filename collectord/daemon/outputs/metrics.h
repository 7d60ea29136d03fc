/* The text file for node_exporter. It is written by a subprocess, and only after a change. */
#pragma once

#include "collectord/daemon/state.h"

/* The other functions accept NULL. */
struct metrics *metrics_new(struct collector *collector);
void metrics_free(struct metrics *metrics);

/* Runs after every turn of the loop. */
void metrics_advance(struct metrics *metrics);
/* False once the file says that the collector has stopped, or cannot be made to. */
bool metrics_are_due(const struct metrics *metrics);
