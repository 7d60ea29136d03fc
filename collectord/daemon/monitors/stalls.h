/*
 * The incidents that were saved for one hang. If the job goes on, it was only a stall, and they are
 * marked so: they are then no failure, and retention removes them first.
 */
#pragma once

#include "collectord/daemon/state.h"

struct stall;

/* Straight after the dumps have been ordered, for the job or the run of `member`. */
struct stall *stall_new(const struct client *member);
/* The caller forgets it. Takes NULL. */
void stall_end(struct stall *stall, bool is_outlived);

/* What the processes that are watched together have in common. */
static inline uint64_t stall_scope(const struct client *client) {
    return client->header.may_have_peers ? client->header.job : client->header.hang_group;
}
