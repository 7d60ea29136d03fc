/*
 * One rank of a job on NCCL, real or double, by $RANK and $WORLD_SIZE. Rank 1 plays the scenario at
 * the fourth step. It needs no header of NCCL's or CUDA's.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <time.h>

#include "../scenario.h"

#define COUNT 1024
#define FLOAT 7
#define STEPS 6

struct unique_id {
    char bytes[128];
};

static void *libraries[2];
static void *communicator;
static void *buffer;
static int rank, size;

static void *find(const char *name) {
    void *function = dlsym(libraries[*name == 'c'], name);
    require(function);
    return function;
}

#define CALL(name, types, ...) require(((int(*) types)find(name))(__VA_ARGS__) == 0)

static struct unique_id share_id(void) {
    struct unique_id id;
    if (rank == 0) {
        CALL("ncclGetUniqueId", (struct unique_id *), &id);
        int fd = creat("nccl-id.new", 0600);
        require(write(fd, &id, sizeof id) == sizeof id && close(fd) == 0 &&
                rename("nccl-id.new", "nccl-id") == 0);
    }
    while (access("nccl-id", F_OK) < 0)
        usleep(10000);
    require(read(open("nccl-id", O_RDONLY), &id, sizeof id) == sizeof id);
    return id;
}

static int variable(const char *name) {
    return (int)strtol(getenv(name) ?: "0", NULL, 10);
}

static void join(void) {
    rank = variable("RANK");
    size = variable("WORLD_SIZE") ?: 1;
    libraries[0] = dlopen("libnccl.so.2", RTLD_NOW);
    libraries[1] = dlopen("libcuda.so.1", RTLD_NOW);
    require(libraries[0] && libraries[1]);
    int devices = 0;
    void *context = NULL;
    CALL("cuInit", (unsigned), 0);
    CALL("cuDeviceGetCount", (int *), &devices);
    require(devices > 0);
    CALL("cuDevicePrimaryCtxRetain", (void **, int), &context, rank % devices);
    CALL("cuCtxSetCurrent", (void *), context);
    CALL("cuMemAlloc_v2", (void **, size_t), &buffer, sizeof(float) * COUNT);
    CALL("ncclCommInitRank", (void **, int, struct unique_id, int), &communicator, size, share_id(),
         rank);
}

static void say_stuck(void) {
    dprintf(STDOUT_FILENO, "stuck %d\n", getpid());
}

NOINLINE static void load_batch(void) {
    say_stuck();
    returned = pause();
}

static void message(const char *function, int peer) {
    CALL(function, (void *, size_t, int, int, void *, void *), buffer, COUNT, FLOAT, peer,
         communicator, NULL);
}

static void collective(const char *function) {
    CALL(function, (void *, void *, size_t, int, int, void *, void *), buffer, buffer, COUNT, FLOAT,
         0, communicator, NULL);
}

static bool is_scenario(const char *name) {
    return strcmp(argument, name) == 0;
}

static void trains(void) {
    join();
    for (int step = 1; step <= STEPS; step++) {
        bool is_faulty = rank == 1 && step == 4;
        if (is_faulty && is_scenario("stuck"))
            load_batch();
        if (is_faulty && is_scenario("killed"))
            raise(SIGKILL);
        if (is_faulty && is_scenario("skips"))
            say_stuck();
        else
            collective("ncclBroadcast");
        collective("ncclAllReduce");
        CALL("cuCtxSynchronize", (void));
    }
    if (is_scenario("rests"))
        load_batch();
    CALL("ncclCommDestroy", (void *), communicator);
}

static void pipes(void) {
    join();
    for (int step = 1; step <= STEPS; step++) {
        if (rank == 1 && step == 4)
            load_batch();
        message(rank == 1 ? "ncclSend" : "ncclRecv", rank == 0 ? 2 : rank == 2 ? 1 : 2);
        if (rank == 2)
            message("ncclSend", 0);
        CALL("cuCtxSynchronize", (void));
    }
}

/* Prints the nanoseconds of processor time that queuing a collective takes. */
static void measures(void) {
    const int calls = 200000;
    join();
    int (*all_reduce)(void *, void *, size_t, int, int, void *, void *) = find("ncclAllReduce");
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int i = 0; i < calls; i++)
        all_reduce(buffer, buffer, COUNT, FLOAT, 0, communicator, NULL);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    printf("%.1f\n",
           ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
               calls);
}

SCENARIOS(SCENARIO(trains), SCENARIO(pipes), SCENARIO(measures))
