/*
 * What a thread gets on its first call: rings, a signal stack and room for its last error. They
 * pass to a later thread when it ends. Async-signal-safe.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "shm/format/segment.h"

struct last_error {
    bool is_deferred; /* the message is still to be made from `deferred` */
    size_t arguments_size;
    char deferred[1024]; /* a record's arguments, then its format */
    char message[4096];
};

/* The writer keeps its own copy of all that it relies on, since the segment may be scribbled on. */
struct ring_writer {
    struct ring *shared; /* NULL until the first record */
    uint64_t cursor;     /* the ordinary ring's is in afterlog_thread_v1 */
    uint32_t block_count;
    uint32_t reserved_count; /* blocks that have memory */
    uint32_t data_offset;
    uint64_t records_closed; /* in blocks before the current one */
    int64_t opened_ns;
    uint32_t span; /* blocks that it last asked for */
    uint32_t failures;
};

struct thread {
    struct ring_writer rings[RING_KIND_COUNT];
    pid_t tid; /* 0: free */
    uint64_t freed_order;
    char *signal_stack;
    size_t signal_stack_size;
    struct last_error *last_error;
    struct scratch *scratch;
};

void threads_start(void);
void threads_forget_parent(void);

/*
 * Fork handlers of the program may log in the child before ours has run. So for the time of a fork
 * the cursor is put aside, and every call of this thread comes to the library.
 */
void thread_begin_fork(void);
void thread_end_fork(void);
bool thread_is_forking(void);
uint64_t *thread_cursor(void);

extern __thread struct thread *thread_current __attribute__((tls_model("initial-exec")));

/* NULL if the thread has none yet. */
static inline struct thread *thread_peek(void) {
    return thread_current;
}

/* Then a record of this thread's needs no new segment, and most likely no new ring. */
static inline bool thread_is_recording(void) {
    const struct thread *thread = thread_current;
    return thread && (thread->rings[RING_ORDINARY].shared || thread->rings[RING_STDERR].shared ||
                      thread->rings[RING_WARNINGS].shared);
}

/* NULL if there is no room for another. */
struct thread *thread_get(void);
/* For a thread that may never log, so that it has a signal stack. */
void thread_prepare(void);
