/*
 * An MPI program that knows nothing of afterlog. Usage: solver SCENE [RANK]
 * That rank, or else rank 2, plays the scene at step $STEPS, while the others wait in a collective.
 */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static int *volatile nowhere;
static volatile int returned;
static const char *scene;
static int rank;
static int size;

static bool plays(const char *name) {
    return strcmp(scene, name) == 0;
}

static void say_stuck(void) {
    printf("stuck %d\n", getpid());
    fflush(stdout);
}

/* Until a file "go" appears. */
NOINLINE static void load_batch(void) {
    say_stuck();
    while (access("go", F_OK) < 0)
        returned = usleep(200000); /* line: hang */
}

/* The test has made a small cgroup, and names the file by which to enter it. */
static void exhaust_memory(void) {
    FILE *tasks = fopen(getenv("SMALL_CGROUP"), "w");
    if (!tasks || fprintf(tasks, "%d\n", getpid()) < 0 || fclose(tasks) != 0)
        return;
    for (char *volatile block; (block = malloc(1 << 20));)
        memset(block, 1, 1 << 20);
}

NOINLINE static void misbehave(MPI_Comm team) {
    int value = 0;
    printf("rank %d reads shard 7\n", rank);
    if (plays("segv"))
        *nowhere = 1; /* line: segv */
    if (plays("abort"))
        returned = MPI_Abort(MPI_COMM_WORLD, 7); /* line: abort */
    if (plays("fatal"))
        returned = MPI_Send(&value, 1, MPI_INT, size, 0, MPI_COMM_WORLD); /* line: fatal */
    if (plays("kill"))
        raise(SIGKILL);
    if (plays("oom"))
        exhaust_memory();
    if (plays("exit"))
        exit(3); /* line: exit */
    if (plays("quit"))
        exit(0); /* line: quit */
    if (plays("vanish"))
        _exit(0); /* line: vanish */
    if (plays("fork") && fork() == 0)
        exit(0);
    if (plays("hang") || plays("team") || plays("pipeline"))
        load_batch();
    if (plays("mismatch") || plays("deadlock") || plays("endless"))
        say_stuck();
    if (plays("mismatch"))
        returned = MPI_Barrier(team);
    if (plays("deadlock"))
        returned = MPI_Recv(&value, 1, MPI_INT, 0, 5, team, MPI_STATUS_IGNORE);
}

/* Each rank waits for the one before it, in a communicator that counts them backwards. */
static void pass_on(bool is_odd_one) {
    MPI_Comm backwards;
    int value = 0;
    int place = size - 1 - rank;
    MPI_Comm_split(MPI_COMM_WORLD, 0, place, &backwards);
    if (place > 0)
        MPI_Recv(&value, 1, MPI_INT, place - 1, 9, backwards, MPI_STATUS_IGNORE);
    if (is_odd_one)
        misbehave(backwards);
    if (place < size - 1)
        MPI_Send(&value, 1, MPI_INT, place + 1, 9, backwards);
    MPI_Comm_free(&backwards);
}

NOINLINE static void reduce(MPI_Comm team) {
    int one = 1;
    int sum = 0;
    returned = MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, team); /* line: reduce */
}

static void finalize(void) {
    MPI_Finalize();
}

__attribute__((destructor)) static void finalize_last(void) {
    if (plays("destructor"))
        finalize();
}

int main(int argc, char **argv) {
    scene = argc > 1 ? argv[1] : "";
    if (plays("atexit"))
        atexit(finalize);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    bool is_odd_one = rank == (argc > 2 ? strtol(argv[2], NULL, 10) : 2);
    const char *steps = getenv("STEPS");
    long last_step = steps ? strtol(steps, NULL, 10) : 3;
    printf("rank %d is up\n", rank);
    fflush(stdout);
    MPI_Comm team = MPI_COMM_WORLD;
    if (plays("team"))
        MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &team);
    if (plays("pipeline"))
        pass_on(is_odd_one);
    for (long step = 1; step <= last_step; step++) {
        if (step == last_step && is_odd_one)
            misbehave(team);
        reduce(team);
    }
    for (; plays("endless"); reduce(team))
        usleep(50000);
    if (!plays("atexit") && !plays("destructor"))
        finalize();
    return plays("late") && is_odd_one;
}
