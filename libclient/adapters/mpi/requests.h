/* From a request's handle to its recorded call. One that does not fit is not followed. */
#pragma once

#include "libclient/adapters/mpi/communicators.h"

/* `call` may be NULL. */
void requests_put(word handle, struct recorded_call *call);
/* Takes it out before MPI frees the handle, which another thread may get at once. NULL if none. */
struct recorded_call *requests_take(word handle);

/* What a persistent request does each time that it is started. */
void requests_prepare(word handle, const struct new_call *call);
const struct new_call *requests_find_prepared(word handle);
void requests_unprepare(word handle);
