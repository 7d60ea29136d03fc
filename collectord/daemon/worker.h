/*
 * A child of the collector that becomes the client's user and saves at most one incident. It alone
 * reads the client's memory and files, and writes the store.
 */
#pragma once

#include "collectord/capture/death.h"
#include "collectord/daemon/identity.h"
#include "config/config.h"

struct segment_file {
    int fd;
    uint64_t id;
    char name[SEGMENT_PATH_SIZE];
};

struct work {
    const struct config *config;
    const struct identity *identity;
    const struct segment_file *segment;
    pid_t pid;
    const struct death *death; /* NULL while the process lives */
    const char *dump_id;       /* set for a dump from outside */
    bool may_store;            /* false if the segment is known to need only removing */
    bool saves_endings;
    bool saves_others; /* what may not be saved is discarded */
    bool logs_saves;
};

struct outcome {
    bool saved;
    bool refused;
    bool more; /* another worker has something to do */
    int error; /* a negative errno; the work may be tried again */
    bool crashed;
};

/* Returns the child's pid or a negative errno. */
pid_t worker_start(const struct work *work);
struct outcome worker_outcome(bool exited, int exit_code);
