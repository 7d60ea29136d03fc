/* The job and rank of this process, from what its launcher has set. */
#pragma once

#include <stdbool.h>

#include "shm/format/segment.h"

struct placement {
    char job[sizeof(((struct segment_header *)0)->job)];
    int32_t rank; /* -1: none */
    struct launch launch;
};

/* NULL if unset or empty, and in a set-id program. */
const char *variable(const char *name);

/* Negative if `text` is NULL or no rank. */
int32_t rank_parse(const char *text);

/* The name of the one that gives the rank, or NULL. */
const char *launcher_rank_variable(void);

void placement_read(struct placement *out);

static inline bool may_have_peers(const struct launch *launch, int32_t rank) {
    return launch->key && rank >= 0 && launch->size != 1;
}
