/* The collector's socket, and the file beside it. */
#pragma once

#include "config/config.h"

struct listener {
    int socket_fd;
    int info_fd; /* locked, so that a second collector cannot take the socket over */
};

/* Says why on failure. */
int listener_open(struct listener *listener, const struct config *config);
void listener_close(struct listener *listener, const struct config *config);
