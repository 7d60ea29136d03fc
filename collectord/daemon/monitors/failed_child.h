/*
 * Whether a process failed because its child did. A script that passes a failure up, perhaps after
 * clearing up, must be told from one that tried something, went on, and failed for another reason.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How much a failure tells, from least to most. */
enum failure_kind {
    FAILURE_TERMINATED, /* by a signal from its parent or an ancestor */
    FAILURE_SILENT,     /* an exit code, and not a line of output */
    FAILURE_EXIT,
    FAILURE_FAULT, /* a crash, a kill or an uncaught exception */
};

struct process_end {
    int64_t started_ns;
    int64_t ended_ns;
    int exit_code; /* or, as a shell has it, 128 and the signal */
    int signal;    /* 0: it exited */
    enum failure_kind kind;
    bool is_python;
};

/* When a process last started any child, and when any last ended. */
struct child_times {
    int64_t last_start_ns;
    int64_t last_end_ns;
};

bool failure_is_passed_up(const struct process_end *parent, const struct process_end *child,
                          struct child_times times);
/* Of two children whose failures may both have been. */
bool failure_explains_more(const struct process_end *parent, const struct process_end *a,
                           const struct process_end *b);
/* For how long after its end a child's failure may yet be passed up. */
int64_t failure_lifetime_ns(const struct process_end *child);
