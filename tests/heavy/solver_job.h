/* Real four-rank jobs of tests/programs/runtimes/solver.c, under one launcher. */
#pragma once

#include "tests/support/cgroup.h"
#include "tests/support/jobs.h"

#define SOLVER "runtimes/solver.c"

struct launcher {
    const char *mpi;     /* "mpich" or "openmpi" */
    const char *prefix;  /* takes a command to where the launcher can run */
    const char *command; /* starts four ranks */
};

enum form {
    FORM_AROUND, /* afterlog run -- mpirun solver */
    FORM_INSIDE, /* mpirun afterlog run -- solver */
    FORM_LINKED, /* mpirun linked-solver, under the rig's collector */
};

/* Skips the test if that MPI is not installed. */
void build_solver(const char *mpi);

/* `variables` go before the command, and `options` to `afterlog run`. */
struct process *start_solver(const struct launcher *launcher, enum form form, const char *variables,
                             const char *options, const char *scene);

/* $JOB_ROUNDS, or 1. */
int job_rounds(void);

/* Each way for a rank to fail, that many times, with another rank each time. */
void assert_failures_are_named(const struct launcher *launcher, enum form form);
void assert_oom_is_named(const struct launcher *launcher, enum form form);
/* Rank 2 exits with code 0 in that scene, before MPI_Finalize. */
void assert_early_exit_is_saved(const struct launcher *launcher, enum form form, const char *scene);
/* Of a job that was ended from outside in the scene "hang". */
void assert_nobody_is_blamed(const json_t *verdict);
