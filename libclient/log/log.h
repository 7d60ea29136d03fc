/* Logging, for the adapters. */
#pragma once

#include "shm/format/site.h"

/* The arguments are for `site->format`. No console line and no marker, whatever the level. */
void log_to_ring(const struct site *site, ...);
