/* A thread's Python frames, innermost first, as a run of site entries. Async-signal-safe. */
#pragma once

#include "shm/format/site.h"

#define PYTHON_FRAMES_SIZE_MAX ((size_t)40 << 10)

/* The id of an entry. */
enum python_entry {
    PYTHON_RUNNING = 1, /* a frame on the stack */
    PYTHON_UNWOUND,     /* a frame of a traceback */
    PYTHON_CALLED_BY_C, /* the frames since the last such entry share one native frame */
    PYTHON_OMITTED,     /* `line` frames are left out here */
};

struct python_frames {
    char *out; /* PYTHON_FRAMES_SIZE_MAX bytes */
    size_t size;
    size_t left; /* frames yet to be offered; the caller sets it to the depth */
    uint32_t omitted;
};

/* Call it once for each frame. Of a deep stack, the two ends are wanted. */
bool python_frames_want_next(struct python_frames *frames);
void python_frames_add(struct python_frames *frames, enum python_entry kind,
                       const struct site *place);
