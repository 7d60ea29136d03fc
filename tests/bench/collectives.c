/* What the recorders of collectives cost, in processor time. */
#include "tests/bench/figures.h"

#define NCCL_ROUNDS 11
#define DDP_ROUNDS 5
#define STEP_NS 10e6

static void measure_mpi(const char *mpi, const char *launcher) {
    printf("A call under %s\n", mpi);
    if (!has_command(format("mpicc.%s", mpi)))
        printf("  skipped: it is not installed\n");
    else
        printf("%s",
               shell("mpicc.%s -O2 -D_GNU_SOURCE $SOURCE/tests/bench/mpi_calls.c -ldl -o calls; "
                     "afterlog run -- %s -n 1 ./calls",
                     mpi, launcher));
}

/* The median difference of two commands that each print a time, run in turns. */
static double added_ns(const char *plain, const char *recorded, size_t rounds, double *plain_ns) {
    auto_free double *times = xcalloc(2 * rounds, sizeof *times);
    for (size_t i = 0; i < rounds; i++) {
        times[i] = strtod(shell("%s", plain), NULL);
        times[rounds + i] = strtod(shell("%s", recorded), NULL) - times[i];
    }
    *plain_ns = median(times, rounds);
    return median(times + rounds, rounds);
}

static void measure_nccl(void) {
    static const char prefix[] = "LD_LIBRARY_PATH=$BUILD/programs/nccl afterlog run";
    double plain_ns;
    printf("\n");
    print_at_most("NCCL's double: the plugin, for a collective",
                  added_ns(format("%s --no-collectives -- nccl_ranks measures", prefix),
                           format("%s -- nccl_ranks measures", prefix), NCCL_ROUNDS, &plain_ns),
                  "ns", 200);
}

/* A step that does nothing else has the same calls as a long one, and far less noise. */
static void measure_ddp(const char *torch) {
    if (!torch || !*torch) {
        printf("\nDDP skipped: PyTorch needs micromamba, or TORCH=FOLDER\n");
        return;
    }
    const char *command =
        format("%s/bin/python $SOURCE/tests/bench/ddp_step.py | tail -n 1", torch);
    double plain_ns;
    double ns = added_ns(command, format("afterlog run -- %s", command), DDP_ROUNDS, &plain_ns);
    printf("\nA bare DDP step with four buckets takes %.0f us, and %.1f us more under `afterlog "
           "run`\n",
           plain_ns / 1e3, ns / 1e3);
    print_at_most("  of a step of 10 ms", 100 * ns / STEP_NS, "%", 0.5);
}

int main(void) {
    bench_start();
    start_collector();
    measure_mpi("openmpi", "mpirun.openmpi --allow-run-as-root");
    measure_mpi("mpich", "mpiexec.mpich -launcher fork");
    measure_nccl();
    measure_ddp(getenv("TEST_TORCH"));
    return EXIT_SUCCESS;
}
