/* The job and rank of this process, from what its launcher has set. */
#pragma once

#include <stdbool.h>

#include "shm/format/segment.h"

struct placement {
    char job[sizeof(((struct segment_header *)0)->job)];
    int32_t rank; /* -1: none */
    struct launch launch;
    bool is_inherited; /* from a rank above it, through PLACE_VARIABLE */
};

/* What a process tells torch.distributed. A negative number is unknown. */
struct torch_world {
    int32_t rank;
    int32_t size;
    char address[sizeof(((struct launch *)0)->step)]; /* where the ranks meet, or empty */
};

/* A rank that has learnt its place late sets it for the programs that it starts. */
#define PLACE_VARIABLE "AFTERLOG_PLACE"
#define PLACE_TEXT_SIZE 192

/* Programs that start ranks and pass their output on, each between blanks. */
#define LAUNCHER_NAMES                                                                          \
    " mpirun mpiexec orterun orted prterun prte prted hydra_pmi_proxy srun sattach flux jsrun " \
    "palsd "

/* NULL if unset or empty, and in a set-id program. */
const char *variable(const char *name);

/* Negative if `text` is NULL or no rank. */
int32_t rank_parse(const char *text);

/* The name of the one that gives the rank, or NULL. */
const char *launcher_rank_variable(void);

void placement_read(struct placement *out);

/* By RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT. */
struct torch_world torch_world_of_variables(void);
/*
 * Moves a process from its launcher's place to that in the world, where they differ. `is_spawned`:
 * it is a child of fork or of Python's multiprocessing. False if the world makes it no rank.
 */
bool placement_join(struct placement *place, const struct torch_world *world, bool is_spawned);
/* The value of PLACE_VARIABLE. It holds while the launchers' variables stay as they are now. */
void placement_format(const struct placement *place, char out[PLACE_TEXT_SIZE]);

static inline bool may_have_peers(const struct launch *launch, int32_t rank) {
    return launch->key && rank >= 0 && launch->size != 1;
}
