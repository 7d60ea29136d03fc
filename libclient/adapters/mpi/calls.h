/* Records an MPI call, and passes it on. */
#pragma once

#include "libclient/adapters/lists.h"
#include "libclient/adapters/mpi/functions.h"
#include "libclient/adapters/mpi/library.h"

/* Every argument is an int or a pointer, and a function ignores the words that it does not take. */
typedef int mpi_function(LIST_12(word));

#define DECLARE_INTERCEPTOR(symbol, ...) \
    int intercept_##symbol(mpi_function *next, const word *arguments);
EACH_FUNCTION(DECLARE_INTERCEPTOR)
