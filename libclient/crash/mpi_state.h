/*
 * Notes in the segment whether a rank has joined MPI and left it. MPI_Init is not wrapped: programs
 * probe for that symbol, and a process may hold a stub of it beside the real one.
 */
#pragma once

#include <stdbool.h>

/* MPI_Init shows itself by the threads that it starts. `function` is that of any new thread. */
void mpi_state_notice_thread(const void *function);

/* The process ends by _exit(), so no destructor will call MPI_Finalize. */
void mpi_state_skip_destructors(void);

/* Asks the library, taking no lock. True if this exit comes between MPI_Init and MPI_Finalize. */
bool mpi_state_note_exit(void);
