/* What the MPI adapter has noted, as records and as the summary's `mpi`. */
#pragma once

#include "collectord/model/json_values.h"
#include "shm/format/mpi.h"
#include "shm/read/history.h"

#define CALL_TEXT_SIZE 128

struct mpi_calls {
    struct mpi_chunk copy;
    size_t count; /* of the valid calls, which are moved to the front, oldest first */
    struct history_record records[RECORDED_CALL_COUNT];
    char texts[RECORDED_CALL_COUNT][CALL_TEXT_SIZE];
};

/* NULL if the process has no adapter. The caller frees it. */
struct mpi_calls *mpi_calls_copy(const struct segment_reader *reader);

/* Leaves out calls outside from..until, and fills in `records`. */
void mpi_calls_format(struct mpi_calls *calls, uint64_t from_ticks, uint64_t until_ticks);

json_t *mpi_calls_json(const struct mpi_calls *calls, const struct clock_scale *scale);
