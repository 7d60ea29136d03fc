#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "shm/format/collectives.h"

static bool reserve(const void *address, size_t size) {
    struct guard guard;
    if (!guard_lock(&guard))
        return false;
    bool is_reserved = segment_reserve(address, size);
    guard_unlock(&guard);
    return is_reserved;
}

bool afterlog_collectives_v1(enum job_library library, struct collectives_grant *out) {
    /* A child of fork has another segment, and may become a rank. */
    static uint64_t granted_in[LIBRARY_COUNT];
    struct segment_header *header = process_is_known() ? process_segment() : NULL;
    struct guard guard;
    if (!header || !settings.records_collectives || library >= LIBRARY_COUNT || !guard_lock(&guard))
        return false;
    struct collectives_chunk *chunk =
        granted_in[library] == header->id
            ? NULL
            : segment_add_sparse_chunk(CHUNK_COLLECTIVES, sizeof *chunk,
                                       offsetof(struct collectives_chunk, groups), NULL);
    granted_in[library] = header->id;
    guard_unlock(&guard);
    if (!chunk)
        return false;
    chunk->library = library;
    chunk->started_ticks = chunk->progress_ticks = clock_ticks(settings.clock);
    __atomic_fetch_or(&header->flags, SEGMENT_FLAG_HAS_CALLS, __ATOMIC_RELAXED);
    *out = (struct collectives_grant){chunk, settings.clock, reserve};
    return true;
}
