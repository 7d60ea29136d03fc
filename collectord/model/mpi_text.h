/* The words for an MPI call, as a summary's `mpi` describes it. */
#pragma once

#include "collectord/model/json_values.h"

#define WORLD_NAME "world"

/* "MPI_Bcast #7 (root 0)", "MPI_Recv from rank 2, tag 5". The caller frees it. */
char *mpi_call_text(const json_t *call);
