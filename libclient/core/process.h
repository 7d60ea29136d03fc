/* The client's life in a process: start, fork and exit. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "libclient/core/fork_mark.h"
#include "shm/format/segment.h"

enum process_role {
    ROLE_LINKED,  /* with libafterlog. The others have only the preload library */
    ROLE_COMMAND, /* of `afterlog run` */
    ROLE_RANK,
    ROLE_HELPER, /* its exit code, and an end that its parent asks for, are that parent's business
                  */
};

enum process_role process_role(void);

/* For a helper that turns out to be one. */
void process_become_rank(void);

/* Reads the settings, takes the signals and makes the segment, once. */
void process_start(void);

/*
 * The segment, or NULL if there can be none. A child of fork gets its own here, so that one that
 * only calls exec costs nothing. Async-signal-safe once the client has started.
 */
struct segment_header *process_segment(void);

/* Makes the process no helper, and even its clean exit an incident. False if it has no segment. */
bool process_begin_tracing(void);

/* In a new child, drops the parent's segment, rings and connection. Async-signal-safe. */
void process_forget_parent(void);

/* Call it before touching the segment: no fork handler runs after _Fork() or a raw clone. */
static inline void process_notice_fork(void) {
    if (fork_mark_is_wiped())
        process_forget_parent();
}

/* False in a child of vfork, where our state is another process's. */
bool process_is_known(void);

/* Another copy of the client serves this process from now on. */
void process_retire(void);

/* For a copy of the process that must never make a segment of its own. */
void process_stay_detached(void);
