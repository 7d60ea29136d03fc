/* A collector that the command runs for the user, with no root and no configuration. */
#pragma once

#include <sys/types.h>

#include "config/config.h"

struct own_collector {
    const char *named_store; /* set by the caller: config->dir if the user chose it, else NULL */
    pid_t pid;
    int lifeline; /* -1 if another rank has started it */
    int hold;     /* a connection, or negative */
};

/* Sets config->socket. False, and the pid is 0, if none can start. */
bool own_collector_start(struct own_collector *collector, struct config *config);
/* For a rank: the first of a job on this node starts it, and the others use that. */
bool own_collector_share(struct own_collector *collector, struct config *config, uint64_t job);
/* The collector ends now, or else after the clients that the command left running. */
void own_collector_release(struct own_collector *collector);
