#include "collectord/worker/evidence_slots.h"

static bool is_unsaved(const struct evidence *evidence) {
    return evidence->state == EVIDENCE_HELD || evidence->state == EVIDENCE_PENDING;
}

/* A thread that waits comes first, then the oldest. The end of the process counts as the newest. */
static uint64_t urgency_rank(const struct evidence *evidence) {
    return (uint64_t)(evidence->state != EVIDENCE_HELD) << 32 | (uint32_t)(evidence->sequence - 1);
}

bool evidence_claim(const struct mapped_segment *segment, struct found_evidence *best,
                    bool *has_more) {
    bool found = false;
    struct found_evidence each = {0};
    while (segment_reader_next(&segment->reader, &each.chunk)) {
        if (each.chunk.kind != CHUNK_EVIDENCE ||
            !mapped_segment_lock(segment, each.chunk.offset, false))
            continue;
        evidence_read(&each.chunk, &each.evidence);
        size_t unclaimed = each.chunk.offset;
        if (is_unsaved(&each.evidence)) {
            *has_more = found;
            if (!found || urgency_rank(&each.evidence) < urgency_rank(&best->evidence)) {
                unclaimed = found ? best->chunk.offset : 0;
                *best = each;
            }
            found = true;
        }
        if (unclaimed)
            mapped_segment_unlock(segment, unclaimed);
    }
    return found;
}

static bool read_next(const struct segment_reader *reader, struct found_evidence *each) {
    while (segment_reader_next(reader, &each->chunk))
        if (each->chunk.kind == CHUNK_EVIDENCE) {
            evidence_read(&each->chunk, &each->evidence);
            return true;
        }
    return false;
}

bool evidence_find_final(const struct segment_reader *reader, struct found_evidence *out) {
    out->chunk = (struct chunk_view){0};
    return read_next(reader, out) && out->evidence.sequence == 0;
}

bool evidence_find(const struct segment_reader *reader, uint32_t sequence,
                   struct found_evidence *out) {
    for (out->chunk = (struct chunk_view){0}; read_next(reader, out);)
        if (out->evidence.sequence == sequence)
            return true;
    return false;
}
