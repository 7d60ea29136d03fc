/* Keeps the note of a failure that has begun. All need the GIL, and leave no exception set. */
#pragma once

#include "libclient/cpython/python_api.h"

/*
 * The program asks to exit with `status`, which is NULL for None. `exception` is the SystemExit, or
 * NULL if there is none yet or never will be. An exit that is under way keeps its time and place.
 */
void begun_on_exit(PyObject *status, PyObject *exception, bool is_final);
/* The SystemExit of that call has now been made, because something is about to handle it. */
void begun_on_exit_handled(PyObject *exception);
/* Any SystemExit is being freed. Calls nothing that could disturb a pending exception. */
void begun_on_exit_freed(const PyObject *exception);

/* The program is destroying a process group, perhaps because of an exception. */
void begun_on_leaving(void);
/* It is making a new one, so it has gone on from that exception. */
void begun_on_joining(void);
void begun_on_uncaught(PyObject *exception);
