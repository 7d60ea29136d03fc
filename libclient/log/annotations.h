/* Key/value pairs for the report. The master copy is private, so that a child of fork inherits it.
 */
#pragma once

#include "shm/format/segment.h"

/* The caller holds the lock. */
void annotations_mirror(struct segment_header *header);

/* Writes the annotations in use to `out`, which has room for all, and returns their size. */
size_t annotations_set_aside(struct annotation *out);
