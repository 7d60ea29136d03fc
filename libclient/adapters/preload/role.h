/* What a process is to its job. Each of these is for the start of the process. */
#pragma once

#include <stdbool.h>

/* The command or the collector, whose own failures and output are not the job's. */
bool role_is_afterlog(void);
bool role_is_linked(void);
/* Of `afterlog run`. */
bool role_is_command(void);
bool role_is_rank(void);
/* It is linked with MPI and has a rank, so it is the rank even behind a script. */
bool role_is_mpi_program(void);
/* A tool such as tee or sort within a job, whose stdout is data. */
bool role_is_filter(void);
/* It prints other processes' lines, whose errors are theirs. */
bool role_is_relay(void);
