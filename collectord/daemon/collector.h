/* The collector as a whole, for afterlog-collectord and for the `afterlog` command. */
#pragma once

#include "config/config.h"

struct collector_options {
    bool quiet;      /* log only problems */
    bool is_private; /* the socket is new, so no segment can be meant for it yet */
    /* No socket: save the user's own segments that no collector is there for, then return. */
    bool recovers;
    /*
     * If not 0, it gets a byte once we listen, and signals do not stop us. When the parent shuts it
     * down or dies, we stop as soon as no client is left. If some are, we close it and go on.
     */
    int parent_fd;
};

/* Until SIGTERM or SIGINT. Returns the incidents saved, or a negative errno after saying why. */
int collector_run(const struct config *config, const struct collector_options *options);
