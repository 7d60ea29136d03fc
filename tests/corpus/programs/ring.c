/*
 * Ranks in a ring exchange their edges without blocking, and then reduce. Usage: ring SCENE [RANK]
 * That rank plays the scene at step 3, and "slow" from then on.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAULTY_STEP 3

static const char *scene;
static int rank;
static int size;

static bool plays(const char *name) {
    return strcmp(scene, name) == 0;
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the faults are what it looks for */
static void exchange(bool is_faulty) {
    MPI_Request requests[4];
    MPI_Status statuses[4];
    int edges[2];
    int count = 0;
    int left = (rank + size - 1) % size;
    int right = (rank + 1) % size;
    MPI_Irecv(&edges[0], 1, MPI_INT, left, is_faulty && plays("tag") ? 9 : 0, MPI_COMM_WORLD,
              &requests[count++]);
    MPI_Irecv(&edges[1], 1, MPI_INT, right, 1, MPI_COMM_WORLD, &requests[count++]);
    MPI_Isend(&rank, 1, MPI_INT, left, 1, MPI_COMM_WORLD, &requests[count++]);
    if (!is_faulty || !plays("no-send"))
        MPI_Isend(&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD, &requests[count++]);
    MPI_Waitall(count, requests, statuses);
}

static void reduce(bool is_faulty) {
    MPI_Request request;
    int sum;
    if (is_faulty && plays("skip"))
        return;
    if (is_faulty && plays("poll"))
        pause(); /* line: poll */
    if (is_faulty && plays("barrier"))
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
    else
        MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    for (int flag = 0; MPI_Test(&request, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS && !flag;)
        usleep(1000);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    scene = argv[1];
    bool is_culprit = argc > 2 && rank == strtol(argv[2], NULL, 10);
    for (int step = 1; step <= (plays("slow") ? 32 : 5); step++) {
        bool is_faulty = is_culprit && step == FAULTY_STEP;
        if (is_faulty)
            printf("rank %d reads shard 7\n", rank);
        if (plays("slow"))
            usleep(is_culprit && step >= FAULTY_STEP ? 500000 : 100000);
        if (is_faulty && plays("stall"))
            sleep(5);
        exchange(is_faulty);
        reduce(is_faulty);
    }
    return MPI_Finalize();
}
