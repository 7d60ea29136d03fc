/*
 * All that the main loop reads of a segment: a few fixed-size fields of its header. The client may
 * write anything there at any time, so they are claims. Pids are as the process sees them.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "shm/format/segment.h"

#define HEADER_FIELD(name) (((struct segment_header *)0)->name)

struct client_header {
    bool is_readable; /* else it is cut or scribbled over, and the rest is zero */
    uint32_t flags;
    bool has_python;
    char socket[sizeof HEADER_FIELD(socket)];

    pid_t pid;
    pid_t ancestors[1 + sizeof HEADER_FIELD(ancestor_pids) / sizeof(pid_t)]; /* the parent first */
    uint64_t pid_namespace;
    struct clock_anchor started;

    uint64_t job; /* the launch's key; 0: none */
    int32_t rank;
    bool may_have_peers;
    uint64_t run; /* a hash of the token of its `afterlog run` */
    uint64_t hang_group;
    uint32_t hang_timeout_ms;
    uint64_t devices[DEVICE_COUNT];

    uint32_t last_sequence;
    uint32_t exception_sequence;
    int fatal_signal; /* a valid number, or 0 */
    bool exited;
    int exit_code;
    bool has_handled_sigterm;
    int64_t ended_ns; /* by exit or that signal, on CLOCK_REALTIME; or 0 */
};

struct client_header client_header_read(int segment_fd);

/* Copies what changes when a process joins a job late: its job, rank and role. */
void client_header_take_place(struct client_header *header, const struct client_header *newer);
