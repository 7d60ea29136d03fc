/* Rank 1 fails while the allocator's lock is held, with "heap", or else the loader's. */
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void corrupt_heap(void) {
    /* Too large for the cache of the thread, so that free() takes the lock. */
    char *volatile blocks[] = {malloc(50000), malloc(50000), malloc(50000)};
    ((volatile size_t *)blocks[1])[-1] = (size_t)1 << 40;
    free(blocks[1]);
}

static void *load_for_ever(void *unused) {
    return dlopen("./library", RTLD_NOW) ? unused : NULL;
}

/* The loader waits, with its lock, for the first bytes of a library that is a pipe. */
static void hold_loader(void) {
    pthread_t thread;
    mkfifo("library", 0600);
    pthread_create(&thread, NULL, load_for_ever, NULL);
    open("library", O_WRONLY);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && strcmp(argv[1], "heap") == 0)
        corrupt_heap();
    if (rank == 1) {
        hold_loader();
        MPI_Abort(MPI_COMM_WORLD, 3);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
