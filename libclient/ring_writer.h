/* The out-of-line half of writing a ring. Async-signal-safe, also in the middle of a log call. */
#pragma once

#include <stdint.h>

#include "libclient/thread.h"

/* The size of a ring chunk, and the largest record that it takes. */
size_t ring_chunk_size(void);
size_t ring_record_size_max(void);

/* Returns zeroed room with the head stored, or NULL after counting the record as dropped. */
uint64_t *ring_reserve(uint32_t site_id, size_t size);
void ring_commit(uint64_t *record);

/* Copies the used part of this thread's ring to `out`, which holds ring_chunk_size() bytes. */
void ring_set_aside(const struct ring_writer *ring, void *out);
