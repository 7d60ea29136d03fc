/* Python in an unmodified process. docs/python.md explains the design. */
#pragma once

#include "libclient/cpython/python_api.h"
#include "shm/python/begun_chunk.h"
#include "shm/python/python_stack.h"

/* Does nothing in a process that has no CPython. The callback runs with the GIL. */
void python_start(void (*when_streams_are_made)(void));

/*
 * For the Python package, which calls it with the GIL. Follows an interpreter that is already
 * running, and returns the function log(level, component, file, line, function, message).
 */
__attribute__((visibility("default"))) PyObject *afterlog_python_v1(void);

/* The rest need the GIL, and leave no exception set. */

/* Leaves `layout->version` 0 if the result fails its check. */
void python_measure(struct python_layout *layout);

void python_on_excepthook(PyObject *exception, PyObject *traceback);
void python_on_attribute_read(PyObject *object);
void python_watch_threads(void);
/* Whatever such a frame catches ends its process, a child of multiprocessing. */
bool python_is_top_of_child(const struct site *frame);
/* The first line of an exception's type and text, or of another object's text. */
void python_headline(char out[PYTHON_HEADLINE_SIZE], PyObject *object);
/* To PYTHON_FRAMES_SIZE_MAX bytes. Returns those used. */
size_t python_write_traceback(PyObject *exception, char *out);

/* Python is the program, and not a part of one that may go on. */
bool python_is_program(void);
/* Needs an announced layout. */
void python_watch_exits(void);
void python_watch_sigterm(void);

/* Hooks torch.distributed, if the program has imported it. False until it has. */
bool python_watch_torch(void);

/* A record for each line of the text, and nothing on the console. */
void python_record_lines(const struct site *site, const char *text);
/* If the level calls for one. Without a `traceback` it has this thread's stack. */
void python_raise_marker(const struct site *site, const char *message,
                         const struct python_frames *traceback);
