/*
 * Follows a call of Gloo's to its end. A call makes c10d::Work objects, and is over once it has
 * returned and those have finished.
 */
#pragma once

#include "libclient/adapters/recorder/recorder.h"

/* False if this PyTorch's functions cannot be reached. `address` is in libtorch_cpu. */
bool works_watch(const void *address);

/* The works that this thread makes belong to `call`, until works_end_call(). */
void works_begin_call(struct recorded_call *call);
/* False if it has made none. Else the call goes to `state`, or ends with its works. */
bool works_end_call(enum call_state state);
