/*
 * Heat spreads round a ring of ranks. Usage: heat SCENE [RANK]
 * That rank plays the scene at step 3. Every rank plays "no-mesh", "noisy" and "endless".
 */
#include <assert.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "restart.h"

#define STEPS 5
#define FAULTY_STEP 3
#define SOURCES 10
/* An odd number of these ends where malloc keeps the size of the next block. */
#define BINS 4001

static int *volatile nowhere;
static volatile int bins_to_clear = BINS + 1;
static const char *scene;
static int rank;
static int size;

static bool plays(const char *name) {
    return strcmp(scene, name) == 0;
}

static void read_mesh(void) {
    if (!plays("no-mesh"))
        return;
    if (rank == 0)
        fprintf(stderr, "ERROR: cannot open ring.mesh\n");
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void read_shard(void) {
    int ends[2];
    char byte;
    if (pipe(ends) != 0 || read(ends[0], &byte, 1) < 0) /* line: stuck */
        perror("shard 7");
}

static void fill_histogram(void) {
    double *bins = malloc(BINS * sizeof *bins);
    for (int i = 0; i < bins_to_clear; i++)
        bins[i] = 0;
    free(bins);
}

static void misbehave(double heat) {
    printf("rank %d reads shard 7\n", rank);
    if (plays("segv"))
        *nowhere = 1; /* line: segv */
    if (plays("assert"))
        assert(heat < 0);
    if (plays("overrun"))
        fill_histogram();
    if (plays("abort"))
        MPI_Abort(MPI_COMM_WORLD, 5); /* line: abort */
    if (plays("bad-peer"))
        MPI_Send(&heat, 1, MPI_DOUBLE, size, 0, MPI_COMM_WORLD); /* line: bad-peer */
    if (plays("exit3"))
        exit(3); /* line: exit3 */
    if (plays("exit0"))
        exit(0); /* line: exit0 */
    if (plays("kill"))
        raise(SIGKILL);
    if (plays("old-library"))
        restart_write();
    if (plays("stuck"))
        read_shard();
}

static double exchange(double heat) {
    double left = 0;
    MPI_Sendrecv(&heat, 1, MPI_DOUBLE, (rank + 1) % size, 0, &left, 1, MPI_DOUBLE,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return (heat + left) / 2;
}

static void share_sources(int root, bool sends_too_many) {
    static double sources[2 * SOURCES];
    MPI_Bcast(sources, sends_too_many ? 2 * SOURCES : SOURCES, MPI_DOUBLE, root, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    scene = argc > 1 ? argv[1] : "";
    int culprit = argc > 2 ? (int)strtol(argv[2], NULL, 10) : -1;
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Get_processor_name(host, &(int){0});
    printf("rank %d is process %d on %s\n", rank, getpid(), host);
    read_mesh();
    restart_open();
    double heat = rank;
    for (int step = 1; step <= STEPS || plays("endless"); step++) {
        bool is_faulty = rank == culprit && step == FAULTY_STEP;
        if (is_faulty)
            misbehave(heat);
        if (plays("noisy") && rank == step % size)
            fprintf(stderr, "ERROR: step %d did not converge, and is repeated\n", step);
        /* The ranks' work differs, so that some always wait for another. */
        if (plays("endless"))
            usleep(rank == step % size ? 120000 : 100000);
        if (plays("oversize"))
            share_sources(culprit, is_faulty);
        heat = exchange(heat);
        double total = 0;
        MPI_Allreduce(&heat, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (rank == 0)
            printf("step %d: heat %g\n", step, total);
    }
    return MPI_Finalize();
}
