/* The collector as a whole, for afterlog-collectord and for the `afterlog` command. */
#pragma once

#include "config/config.h"

struct collector_options {
    /* afterlog-collectord: it enforces retention, reloads, and talks to the service manager. */
    bool is_service;
    const char *config_path; /* to reload; NULL: the default */

    bool quiet; /* log only problems */
    /* No socket: save the user's own segments that no collector is there for, then return. */
    bool recovers;
    /*
     * If not 0, this socket gets a byte once the collector listens, and signals do not stop it.
     * When the parent shuts the socket down or dies, the collector stops as soon as no client is
     * left. If some are, it shuts down its own end and goes on.
     */
    int parent_fd;
    void (*on_saved)(void); /* after each turn in which incidents were stored; may be NULL */
};

/* Until SIGTERM or SIGINT. Returns the incidents saved, or a negative errno after saying why,
 * except that a parent that gets no byte is to try another socket. */
int collector_run(struct config *config, const struct collector_options *options);

/* For a caller that drives the loop itself. */
struct collector *collector_new(struct config *config, const struct collector_options *options);
/* Saves nothing, and withdraws nothing from the service manager. */
void collector_free(struct collector *collector);
