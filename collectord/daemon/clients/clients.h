/* The list of clients, and the state of each from its arrival to its release. */
#pragma once

#include "collectord/daemon/state.h"

/* Takes over a client that has been allocated and filled in. */
void client_add(struct client *client);
/* Does nothing if it has already come as far. */
void client_enter(struct client *client, enum client_state state);
/* Lets go of its container's files. */
void client_release_view(struct client *client);
void client_free(struct client *client);
/* Once it has ended, and no task or monitor needs it. */
void client_free_if_done(struct client *client);

/* The running process with this pid, or NULL. */
struct client *client_find(const struct collector *collector, pid_t pid);

/* What its header claims now. Zeros if that cannot be read. */
struct launch client_launch(const struct client *client);
bool client_runs(const struct client *client, const char *program);

static inline bool client_has_ended(const struct client *client) {
    return client->state == CLIENT_ENDED;
}

static inline bool client_is_in_job_of(const struct client *client, const struct client *other) {
    return client->user == other->user && client->header.job == other->header.job;
}

/* Its segment was made in a child of fork, not by a program's start. */
static inline bool client_is_forked(const struct client *client) {
    return client->header.flags & SEGMENT_FLAG_FORKED;
}
