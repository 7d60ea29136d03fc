/* Saves the rank that aborts a job, whichever MPI it uses. */
#include <errno.h>
#include <execinfo.h>
#include <stdlib.h>

#include "libclient/adapters/lookup.h"
#include "libclient/adapters/preload/preload.h"
#include "libclient/crash/ending.h"
#include "libclient/crash/mpi_abort.h"

static int abort_by(const char *name, const char *message, uintptr_t communicator, int code,
                    uintptr_t more) {
    if (preload_is_on)
        ending_by_mpi_abort(code, message);
    mpi_abort_function *real = lookup_next(name);
    /* The program found our symbol and has no MPI. Any launcher ends the job on this too. */
    if (!real)
        _Exit(code);
    return real(communicator, code, more);
}

/*
 * Open MPI's crash handler calls backtrace(), whose first call loads libgcc. After an abort inside
 * malloc() that deadlocks, and the job hangs with its crash untold. So the first call is made now.
 */
__attribute__((constructor)) static void prepare_backtrace(void) {
    int saved_errno = errno;
    void *frame;
    if (preload_is_on && lookup_next("ompi_mpi_abort"))
        backtrace(&frame, 1);
    errno = saved_errno;
}

#define DEFINE_WRAPPER(name, message)                                   \
    mpi_abort_function wrap_##name WRAPPER(name);                       \
    int wrap_##name(uintptr_t communicator, int code, uintptr_t more) { \
        return abort_by(#name, message, communicator, code, more);      \
    }
EACH_MPI_ABORT(DEFINE_WRAPPER)
