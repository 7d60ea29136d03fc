/* Checks a segment that was sent or found, and makes a client of it. */
#pragma once

#include "collectord/daemon/state.h"

/*
 * Takes `fd` and `identity` over. `socket` is the connection that it came by, or -1. Returns 0 also
 * for a segment that is already adopted.
 */
int client_adopt(struct collector *collector, int fd, struct identity *identity, pid_t pid,
                 int socket);
/* NULL if it has not been adopted. */
struct client *client_of_segment(const struct collector *collector, int fd);
