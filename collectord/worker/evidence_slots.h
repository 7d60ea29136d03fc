/* Finds the evidence that a process has left in its segment. */
#pragma once

#include "collectord/base/mapped_segment.h"

struct found_evidence {
    struct chunk_view chunk;
    struct evidence evidence;
};

/* Locks the most urgent unsaved evidence against other workers. Sets *has_more if there is more. */
bool evidence_claim(const struct mapped_segment *segment, struct found_evidence *best,
                    bool *has_more);

/* The slot for the end of the process, which is the first. */
bool evidence_find_final(const struct segment_reader *reader, struct found_evidence *out);
bool evidence_find(const struct segment_reader *reader, uint32_t sequence,
                   struct found_evidence *out);
