/* The words for an MPI call, as a summary's `mpi` describes it. */
#pragma once

#include "collectord/model/summary.h"

#define WORLD_NAME "world"
#define COMMUNICATOR_TEXT_SIZE 17

/* WORLD_NAME, 16 hex digits, or "" for 0. Returns `out`. */
const char *communicator_text(uint64_t id, char out[COMMUNICATOR_TEXT_SIZE]);

/* "MPI_Bcast #7 (root 0)", "MPI_Recv from rank 2, tag 5", or "" for NULL. The caller frees it. */
char *mpi_call_text(const struct mpi_call *call);
