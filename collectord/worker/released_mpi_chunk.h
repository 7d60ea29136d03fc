/* The chunk in which release 0.1.0 kept a rank's MPI calls, as a segment that it left may have. */
#pragma once

#include "shm/format/collectives.h"
#include "shm/read/reader.h"

/* NULL if it is cut. The caller frees the result, and checks it. */
struct collectives_chunk *released_mpi_chunk_convert(const struct chunk_view *view);
