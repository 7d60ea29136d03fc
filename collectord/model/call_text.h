/* The words for a call of MPI, PyTorch or NCCL, as a summary describes it. */
#pragma once

#include "collectord/model/format.h"
#include "collectord/model/summary.h"

#define WORLD_NAME "world"
#define COMMUNICATOR_TEXT_SIZE 17

/* WORLD_NAME, 16 hex digits, or "" for 0. Returns `out`. */
const char *communicator_text(uint64_t id, char out[COMMUNICATOR_TEXT_SIZE]);

/* "group dp0", "communicator 1f3a9c", or "" for the world and for none. The caller frees it. */
char *group_text(uint64_t id, const char *name);
/* The name of one of the state's groups, or "". */
const char *library_group_name(const struct library_state *state, uint64_t id);

/*
 * "MPI_Bcast #7 (root 0)", "all_reduce #9 (group dp0, 25 MiB)", "MPI_Recv from rank 2, tag 5". The
 * caller frees it.
 */
char *call_text(const struct library_call *call, const char *group_name, bool with_size);

/* Whether a record of the log stands for such a call. */
bool record_is_call(const struct log_record *record);
