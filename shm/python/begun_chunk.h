/* A failure that has begun in a Python process which still runs, and may yet go on from it. */
#pragma once

#include "shm/python/python_frames.h"

#define PYTHON_HEADLINE_SIZE 1024

/* For this long it counts without a sign that the process is still on its way out. */
#define BEGUN_WINDOW_NS (60 * NS_PER_SECOND)

enum begun_state {
    BEGUN_NONE,   /* also while the chunk is written */
    BEGUN_RAISED, /* a SystemExit, which the program may catch */
    BEGUN_LEFT,   /* an exception, with which it has destroyed a process group */
    BEGUN_ENDING, /* nothing can catch it any more */
};

struct begun_chunk {
    struct chunk chunk;
    uint32_t state;
    int32_t exit_code; /* -1: none */
    int64_t realtime_ns;
    int32_t tid;
    uint32_t frames_size;
    /* In the process. A thread's state points to the exception that the thread is handling. */
    uint64_t thread_state_address;
    uint64_t exception_address;
    char message[PYTHON_HEADLINE_SIZE];
    char frames[PYTHON_FRAMES_SIZE_MAX];
};

_Static_assert(offsetof(struct begun_chunk, message) == 64, "segment format");
