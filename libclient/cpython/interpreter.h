/* What the client knows of a Python in this process. Async-signal-safe. */
#pragma once

#include "shm/python/python_stack.h"

/* `layout` must last. NULL once the interpreter is gone. */
void interpreter_announce(const struct python_layout *layout);
/* The caller holds the lock. */
void interpreter_mirror(struct segment_header *header);

/* Writes this thread's frames to PYTHON_FRAMES_SIZE_MAX bytes, and returns those used. */
size_t interpreter_write_frames(char *out);
/* The same with a layout that is not announced. */
size_t interpreter_write_frames_by(const struct python_layout *layout, char *out);
