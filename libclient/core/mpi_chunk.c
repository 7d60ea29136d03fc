#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "shm/format/mpi.h"

struct mpi_chunk *afterlog_mpi_v1(enum tick_source *clock) {
    static bool is_taken;
    struct guard guard;
    if (!process_segment() || !swap_if(&is_taken, false, true) || !guard_lock(&guard))
        return NULL;
    struct mpi_chunk *chunk = segment_add_chunk(CHUNK_MPI, sizeof *chunk, NULL);
    guard_unlock(&guard);
    *clock = settings.clock;
    return chunk;
}
