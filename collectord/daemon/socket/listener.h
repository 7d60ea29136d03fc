/* The collector's socket, and the file beside it. */
#pragma once

#include <sys/stat.h>

#include "config/config.h"

struct listener {
    int socket_fd;
    bool is_inherited; /* the service manager keeps it listening, and so the files stay */
    int info_fd;       /* locked, so that a second collector cannot take the socket over */
    struct stat socket_file;
};

/* `inherited_fd` is a listening socket or -1, and sets config->socket. */
int listener_open(struct listener *listener, struct config *config, int inherited_fd);
const char *listener_error_text(int error);
/* False once the socket's name has been removed, or leads to another. */
bool listener_is_in_place(const struct listener *listener, const struct config *config);
/* Makes the socket and the file again. On success the caller closes the old socket. */
int listener_reopen(struct listener *listener, struct config *config);
/* Rewrites the file, after a change of settings. */
int listener_describe(const struct listener *listener, const struct config *config);
void listener_close(struct listener *listener, const struct config *config);
