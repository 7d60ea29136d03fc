/*
 * A solver with the usual signal handlers. Usage: guarded SCENE [RANK]
 * That rank plays the scene at step 3. With no such rank it runs until it is terminated.
 */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAULTY_STEP 3
#define WATCHDOG_SECONDS 4
#define EXIT_REQUEUE 99

static const char *scene;
static volatile sig_atomic_t must_stop;

static bool plays(const char *name) {
    return strcmp(scene, name) == 0;
}

static void give_up(int number) {
    static const char text[] = "watchdog: the step takes too long\n";
    if (number == SIGALRM && write(STDERR_FILENO, text, sizeof text - 1) < 0)
        return;
    MPI_Abort(MPI_COMM_WORLD, 1); /* NOLINT(bugprone-signal-handler): as PETSc does */
}

static void stop_soon(int number) {
    must_stop = number;
}

/* True if the rank is to leave the loop. */
static bool misbehave(int rank) {
    printf("rank %d reads shard 7\n", rank);
    int ends[2];
    if (plays("closed-pipe") && pipe(ends) == 0 && close(ends[0]) == 0 &&
        write(ends[1], "x", 1) < 0) /* line: closed-pipe */
        perror("gzip");
    if (plays("bare-abort"))
        abort(); /* line: bare-abort */
    if (plays("watchdog")) {
        alarm(0);
        pause(); /* line: watchdog */
    }
    return plays("uneven");
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    scene = argc > 1 ? argv[1] : "";
    int culprit = argc > 2 ? (int)strtol(argv[2], NULL, 10) : -1;
    signal(SIGALRM, give_up);
    signal(SIGTERM, plays("abort-at-term") ? give_up : culprit < 0 ? stop_soon : SIG_DFL);
    for (int step = 1, stops = 0; !stops; step++) {
        alarm(plays("watchdog") ? WATCHDOG_SECONDS : 0);
        if (rank == culprit && step == FAULTY_STEP && misbehave(rank))
            break;
        usleep(100000);
        MPI_Allreduce(&(int){must_stop}, &stops, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        if (rank == 0)
            printf("step %d is done\n", step);
    }
    while (plays("slow-checkpoint"))
        pause();
    MPI_Finalize();
    return must_stop && rank == 0 ? EXIT_REQUEUE : 0;
}
