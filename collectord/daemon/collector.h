/* The collector as a whole, for afterlog-collectord and for the `afterlog` command. */
#pragma once

#include "config/config.h"

struct collector_options {
    bool quiet;      /* log only problems */
    bool is_private; /* the socket is new, so no segment can be meant for it yet */
    /* No socket: save the user's own segments that no collector is there for, then return. */
    bool recovers;
    /* If not 0: gets a byte once we listen. When it closes, stop as soon as no client is left. */
    int parent_fd;
};

/* Until SIGTERM or SIGINT. Returns the incidents saved, or a negative errno after saying why. */
int collector_run(const struct config *config, const struct collector_options *options);
