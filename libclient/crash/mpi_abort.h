/* MPICH has the caller of MPI_Abort killed with the other ranks, so the call must be seen. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A communicator is an int or a pointer, and Open MPI once had a third argument. Words pass all. */
typedef int mpi_abort_function(uintptr_t communicator, int code, uintptr_t more);

/* With the incident's message. Fortran comes by the second, and Open MPI's own by the third. */
#define EACH_MPI_ABORT(X) \
    X(MPI_Abort, NULL) X(PMPI_Abort, NULL) X(ompi_mpi_abort, mpi_abort_describe(code))

/* Open MPI prints its error through its launcher, and hands only the class to its abort. */
const char *mpi_abort_describe(int error_class);

/* In a rank, points the loaded code's calls of those at us, as libafterlog exports none of them. */
void mpi_abort_redirect(void);

/* MPICH's fatal error handler makes no such call, and shows itself only by this on stderr. */
void mpi_abort_notice_text(const char *data, size_t size);
