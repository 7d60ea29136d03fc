/* The collector's socket, and the file beside it. */
#pragma once

#include "config/config.h"

struct listener {
    int socket_fd;
    bool is_inherited; /* the service manager keeps it listening, and so the files stay */
    int info_fd;       /* locked, so that a second collector cannot take the socket over */
};

/* `inherited_fd` is a listening socket or -1, and sets config->socket. Says why on failure. */
int listener_open(struct listener *listener, struct config *config, int inherited_fd);
/* Rewrites the file, after a change of settings. */
int listener_describe(const struct listener *listener, const struct config *config);
void listener_close(struct listener *listener, const struct config *config);
