/* Memory and callback output that the program wants stored with an incident. */
#pragma once

#include "shm/format/segment.h"

/* The caller holds the lock. */
void attachments_mirror(struct segment_header *header);
void attachments_forget_parent(void);

/* Runs the callback, if there is one, for the evidence with this sequence. Async-signal-safe. */
void attachments_run_callback(uint32_t sequence, int64_t deadline_ns);
