/* The ranks of one job on this node: when one fails, the others are saved. */
#pragma once

#include "collectord/daemon/state.h"

/* The process waits meanwhile. `end` has enum rank_end. */
void peers_on_reported_end(struct client *client, int end);
/* True if another rank runs, and is not known to be ending. */
bool peers_go_on(const struct client *client);

/* True if another rank has just failed, so that the launcher may be ending this one. */
bool peers_have_failed(const struct client *client);
/* How long ago that was, if it is so. */
int64_t peers_failure_age_ns(const struct client *client);
/* It has only inherited its rank. */
bool peers_is_child(const struct client *client);

/* Saves every rank of the client's job, with its children. As tasks_add_dump(), with one answer for
 * each. */
int peers_dump_job(const struct client *client, enum reason reason, const char *message,
                   int socket);
