/* Knows nothing of afterlog. With "segv" or "exit", rank 2 fails while the others wait for it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Declared here, so that the linters need no MPI. The handle is MPICH's. */
#define MPI_COMM_WORLD 0x44000000
int MPI_Init(int *argc, char ***argv);
int MPI_Comm_rank(int communicator, int *rank);
int MPI_Barrier(int communicator);
int MPI_Finalize(void);

static int *volatile nowhere;

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("rank %d is up\n", rank);
    fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 2 && strcmp(argv[argc - 1], "segv") == 0)
        *nowhere = 1; /* line: segv */
    if (rank == 2 && strcmp(argv[argc - 1], "exit") == 0)
        exit(3);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
