/* Adopts segments, and notices when their processes end. */
#pragma once

#include "collectord/daemon/state.h"

/*
 * Takes `fd` and `identity` over. `socket` is the connection that it came by, or -1. Returns 0 also
 * for a segment that is already adopted.
 */
int client_adopt(struct collector *collector, int fd, struct identity *identity, pid_t pid,
                 int socket);
void client_free(struct client *client);
/* Once it has ended, and no task or parent needs it. */
void client_free_if_done(struct client *client);
/* Lets go of its container's files. */
void client_release_view(struct client *client);

/* The running process with this pid, or NULL. */
struct client *client_find(const struct collector *collector, pid_t pid);
struct client *client_of_segment(const struct collector *collector, int fd);

/* Acts now on every message, kernel record and death that the loop has yet to come to. */
void clients_catch_up(struct collector *collector);
/* The same for the death of one. */
void client_catch_up(struct client *client);

/* Its connection closed: the process has ended, called exec, or closed its descriptors. */
void client_lost_connection(struct client *client);
