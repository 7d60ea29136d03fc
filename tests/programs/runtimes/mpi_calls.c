/*
 * The calls that the MPI adapter follows, with rank 2 as the odd one. Usage: mpi_calls SCENE
 * With -DPROFILER it is another tool on MPI's profiling interface.
 */
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef PROFILER
int MPI_Barrier(MPI_Comm communicator) {
    static int count;
    int rank;
    PMPI_Comm_rank(communicator, &rank);
    dprintf(STDOUT_FILENO, "profiler: rank %d, barrier %d\n", rank, ++count);
    return PMPI_Barrier(communicator);
}
#else

#define WORLD MPI_COMM_WORLD
#define COMMUNICATOR_COUNT 300
#define require(condition) ((condition) ? (void)0 : abort())

static int rank, left, right;
static MPI_Status statuses[4];

__attribute__((noinline)) static void load_batch(const char *word, const char *file) {
    dprintf(STDOUT_FILENO, "%s %d\n", word, getpid());
    while (access(file, F_OK) < 0)
        usleep(50000);
}

static void be_stuck_if_odd(void) {
    if (rank == 2)
        load_batch("stuck", "go");
}

static int post_halo(MPI_Request requests[4], int in[2], bool leaves_one_out) {
    MPI_Irecv(&in[0], 1, MPI_INT, left, 0, WORLD, &requests[0]);
    MPI_Irecv(&in[1], 1, MPI_INT, right, 0, WORLD, &requests[1]);
    MPI_Isend(&rank, 1, MPI_INT, left, 0, WORLD, &requests[2]);
    if (!leaves_one_out)
        MPI_Isend(&rank, 1, MPI_INT, right, 0, WORLD, &requests[3]);
    return 4 - leaves_one_out;
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows only MPI_Wait and MPI_Waitall */
static void complete_in_each_way(void) {
    for (int way = 0; way < 6; way++) {
        MPI_Request requests[4];
        int in[2], indices[4], index, flag = 0;
        for (int done = post_halo(requests, in, false) - 4, count; done < 4; done += count) {
            count = way == 0 ? 4 : 1;
            if (way == 0)
                MPI_Waitall(4, requests, statuses);
            if (way == 1)
                MPI_Waitany(4, requests, &index, statuses);
            if (way == 2)
                MPI_Waitsome(4, requests, &count, indices, statuses);
            if (way == 3)
                count = MPI_Testall(4, requests, &flag, statuses) + 4 * flag;
            if (way == 4)
                MPI_Testany(4, requests, &index, &count, statuses);
            if (way == 5)
                MPI_Testsome(4, requests, &count, indices, statuses);
        }
        require(in[0] == left && in[1] == right);
    }
}

static void use_persistent_requests(int to, int from) {
    MPI_Request requests[2];
    int in = -1;
    MPI_Send_init(&rank, 1, MPI_INT, to, 3, WORLD, &requests[0]);
    MPI_Recv_init(&in, 1, MPI_INT, from, 3, WORLD, &requests[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
    }
    require(in == from);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void all(void) {
    MPI_Request request;
    int value = rank, sum = 0;
    complete_in_each_way();
    use_persistent_requests(right, left);
    use_persistent_requests(left, right);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, right, 1, left, 1, WORLD, statuses);
    MPI_Sendrecv(&value, 1, MPI_INT, left, 1, &sum, 1, MPI_INT, right, 1, WORLD, statuses);
    require(sum == rank);
    MPI_Sendrecv(&value, 1, MPI_INT, MPI_PROC_NULL, 1, &sum, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD,
                 statuses);
    MPI_Irecv(&value, 1, MPI_INT, left, 2, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, statuses);
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, statuses);
#if MPI_VERSION >= 4
    MPI_Iallreduce_c(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
#else
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
#endif
    MPI_Wait(&request, statuses);
    require(sum == 6);
    be_stuck_if_odd();
    MPI_Barrier(WORLD);
}

static void no_send(void) {
    for (int step = 1; step <= 3; step++) {
        MPI_Request requests[4];
        int in[2];
        if (rank == 2 && step == 3)
            load_batch("stuck", ".");
        MPI_Waitall(post_halo(requests, in, rank == 2 && step == 3), requests, statuses);
        MPI_Barrier(WORLD);
    }
}

static void polls(void) {
    MPI_Request request;
    int sum;
    be_stuck_if_odd();
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    for (int flag = 0; !flag; usleep(1000))
        MPI_Test(&request, &flag, statuses);
}

/* It asks for a flag to stop between steps of its work. */
static void works(void) {
    MPI_Request request;
    MPI_Irecv(&left, 1, MPI_INT, 2, 9, WORLD, &request);
    bool has_told = rank != 0;
    for (double start = MPI_Wtime();; MPI_Test(&request, &(int){0}, statuses)) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
        if (!has_told && (has_told = MPI_Wtime() > start + 2))
            dprintf(STDOUT_FILENO, "stuck %d\n", getpid());
    }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void fences(void) {
    MPI_Win window;
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &(void *){0}, &window);
    be_stuck_if_odd();
    MPI_Win_fence(0, window);
}

static void probes(void) {
    be_stuck_if_odd();
    for (int flag = 0; !flag; usleep(1000))
        MPI_Iprobe(2, 4, WORLD, &flag, statuses);
}

/* The wait is in the one that was made first, and used least. */
static void many(void) {
    static MPI_Comm pairs[COMMUNICATOR_COUNT];
    MPI_Comm_split(WORLD, rank / 2, rank, &pairs[0]);
    for (int i = 1; i < COMMUNICATOR_COUNT; i++)
        MPI_Comm_dup(i == 1 ? pairs[0] : MPI_COMM_SELF, &pairs[i]);
    for (int i = 2; i < COMMUNICATOR_COUNT; i++)
        MPI_Barrier(pairs[i]);
    be_stuck_if_odd();
    MPI_Allreduce(MPI_IN_PLACE, &left, 1, MPI_INT, MPI_SUM, pairs[1]);
    pause();
}

static void *listen_to_rank_0(void *unused) {
    int value;
    MPI_Recv(&value, 1, MPI_INT, 0, 7, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void listens(void) {
    pthread_t thread;
    MPI_Barrier(WORLD);
    if (rank == 2)
        pthread_create(&thread, NULL, listen_to_rank_0, NULL);
    be_stuck_if_odd();
    MPI_Barrier(WORLD);
}

static void fails(void) {
    for (int i = 0; i < 3; i++)
        MPI_Barrier(WORLD);
    if (rank == 2)
        exit(3);
    pause();
}

static void stalls_twice(void) {
    be_stuck_if_odd();
    MPI_Barrier(WORLD);
    if (rank == 1)
        load_batch("again", "go-again");
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"all", all},     {"no-send", no_send}, {"polls", polls}, {"probes", probes},
        {"many", many},   {"listens", listens}, {"fails", fails}, {"stalls-twice", stalls_twice},
        {"works", works}, {"fences", fences}};
    int size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    return MPI_Finalize();
}
#endif
