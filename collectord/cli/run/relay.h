/*
 * Gives the command each signal that was sent to `run`, unless it has had that signal itself.
 * A signal is held briefly, since a sender that walks a job's processes may come to us first.
 */
#pragma once

#include <signal.h>

#include "collectord/cli/run/witness.h"

struct relay {
    pid_t command;
    pid_t parent;      /* ours at the start */
    int signals;       /* a signalfd */
    sigset_t received; /* since the last step */
    struct witness witnesses[WITNESS_COUNT];
    struct relay_signal *items; /* oldest first */
    size_t count;
};

/* The caller has blocked every signal. False, with errno, if signals cannot be read. */
bool relay_init(struct relay *relay, char **command);
/* Call it once the command is forked. The command must wait until this returns. */
void relay_begin(struct relay *relay, pid_t command);
/* Call it after the command has ended. */
void relay_done(struct relay *relay);

/* Waits for a signal or a deadline, and passes on what is due. True if `call_signal` came. */
bool relay_step(struct relay *relay, int call_signal);
bool relay_has_undelivered(const struct relay *relay);

/* Stops us as the command has stopped, so that a shell sees it. Returns once either continues. */
void relay_stop_alike(struct relay *relay, int signal);
