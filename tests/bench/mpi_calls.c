/* What the MPI adapter adds to a call, in turns with the library's own function. One rank. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <time.h>

#include "results.h"

#define ROUNDS 101
#define CALLS 20000

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define EACH_FUNCTION(X) X(Barrier) X(Allreduce) X(Sendrecv) X(Irecv) X(Isend) X(Waitall) X(Iprobe)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define FIELD(name) __typeof__(MPI_##name) *name;
#define RECORDED(name) MPI_##name,
/* dlsym() does not find the adapter's. */
#define BARE(name) dlsym(RTLD_DEFAULT, "PMPI_" #name),

struct functions {
    EACH_FUNCTION(FIELD)
};

static MPI_Comm copy;
static int one = 1;
static int sum;

static void barrier(const struct functions *mpi) {
    mpi->Barrier(MPI_COMM_WORLD);
}

static void reduce(const struct functions *mpi) {
    mpi->Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, copy);
}

static void exchange(const struct functions *mpi) {
    mpi->Sendrecv(&one, 1, MPI_INT, 0, 0, &sum, 1, MPI_INT, 0, 0, copy, MPI_STATUS_IGNORE);
}

static void post_and_wait(const struct functions *mpi) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    mpi->Irecv(&sum, 1, MPI_INT, 0, 0, copy, &requests[0]);
    mpi->Isend(&one, 1, MPI_INT, 0, 0, copy, &requests[1]);
    mpi->Waitall(2, requests, statuses);
}

static void probe(const struct functions *mpi) {
    mpi->Iprobe(0, 0, copy, &sum, MPI_STATUS_IGNORE);
}

static double time_ns(void (*step)(const struct functions *mpi), const struct functions *mpi) {
    double start = now_ns();
    for (int i = 0; i < CALLS; i++)
        step(mpi);
    return (now_ns() - start) / CALLS;
}

static void measure(const char *label, void (*step)(const struct functions *mpi), int calls) {
    const struct functions recorded = {EACH_FUNCTION(RECORDED)};
    const struct functions bare = {EACH_FUNCTION(BARE)};
    double plain[ROUNDS];
    double added[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        plain[round] = time_ns(step, &bare) / calls;
        added[round] = time_ns(step, &recorded) / calls - plain[round];
    }
    double cost = median(added, ROUNDS);
    printf("  %-36s %6.1f ns, and %5.1f more; target 50, %s\n", label, median(plain, ROUNDS), cost,
           met_if(cost <= 50));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    measure("MPI_Barrier", barrier, 1);
    measure("MPI_Allreduce on a duplicate", reduce, 1);
    measure("MPI_Sendrecv to itself, likewise", exchange, 1);
    measure("MPI_Irecv, _Isend and _Waitall, each", post_and_wait, 3);
    measure("MPI_Iprobe", probe, 1);
    return MPI_Finalize();
}
