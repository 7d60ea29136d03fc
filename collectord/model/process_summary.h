/* The part of an incident's summary that says which process it is of. */
#pragma once

#include "collectord/model/summary.h"
#include "shm/format/segment.h"

/* `pid` is as we see it, or 0. */
struct summary *summary_of_process(const struct segment_header *header, pid_t pid, bool is_child);
