/* What real programs pay under plain `afterlog run`, in processor time of all their processes. */
#include <sys/resource.h>

#include "tests/bench/figures.h"

#define JOB_ROUNDS 7
#define WRITER_ROUNDS 11
#define START_ROUNDS 51
#define LAMMPS                                                                                    \
    "mpirun.openmpi --allow-run-as-root --oversubscribe --mca btl self,vader -n 2 lmp -log none " \
    "-in melt.lmp"

/* With no service, a run's own collector is among its children. */
static double processor_seconds(const char *command) {
    struct rusage usage;
    struct process *process = start("%s >/dev/null", command);
    process->reaped = wait4(process->pid, &process->status, 0, &usage) == process->pid;
    assert_exited(process, 0);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

struct pairs {
    double plain;     /* the median, in seconds */
    double ratios[3]; /* the lowest, the median and the highest */
};

static struct pairs compare(const char *plain, const char *recorded, size_t rounds) {
    auto_free double *plains = xcalloc(rounds, sizeof *plains);
    auto_free double *ratios = xcalloc(rounds, sizeof *ratios);
    for (size_t i = 0; i < rounds; i++) {
        /* Each goes first in turn, in case the first pays for the second. */
        double first = processor_seconds(i % 2 ? plain : recorded);
        double second = processor_seconds(i % 2 ? recorded : plain);
        plains[i] = i % 2 ? first : second;
        ratios[i] = i % 2 ? second / first : first / second;
    }
    double middle = median(ratios, rounds);
    return (struct pairs){median(plains, rounds), {ratios[0], middle, ratios[rounds - 1]}};
}

/* A sample is ours if its process is, or if its innermost frame outside the kernel and libc is.
 * The program's own write, which our wrapper only passes on, is not. */
static double share_of_samples(const char *command) {
    shell("perf record --quiet -e cpu-clock -F 499 --call-graph dwarf,4096 -o perf.data %s "
          ">/dev/null",
          command);
    return strtod(
        shell("perf script -i perf.data -F comm,ip,sym,dso --no-inline 2>/dev/null | "
              "awk -v RS= -F '\\n' '{"
              "for (i = 2; i < NF && $i ~ /kernel|libc\\.so|vdso|ld-linux/; i++);"
              "passed_on = $i ~ / writev? / && $(i - 1) ~ /writev? /;"
              "ours += $1 ~ /afterlog|signal-witness/ || ($i ~ /libafterlog/ && !passed_on) } "
              "END { print 100 * ours / NR }'"),
        NULL);
}

static void measure_job(const char *name, const char *command) {
    const char *recorded = format("afterlog run -- %s", command);
    struct pairs pairs = compare(command, recorded, JOB_ROUNDS);
    printf("%s takes %.1f s; recorded, %+.1f%% (%+.1f to %+.1f)\n", name, pairs.plain,
           100 * (pairs.ratios[1] - 1), 100 * (pairs.ratios[0] - 1), 100 * (pairs.ratios[2] - 1));
    if (has_command("perf"))
        print_at_most("  afterlog's share of perf's samples", share_of_samples(recorded), "%", 0.5);
}

static void measure_writer(const char *name, const char *command) {
    struct pairs pairs = compare(command, format("afterlog run -- %s", command), WRITER_ROUNDS);
    print_at_most(name, pairs.ratios[1], "x its own time", 1.2);
}

int main(void) {
    bench_start();
    struct pairs start = compare("true", "afterlog run -- true", START_ROUNDS);
    printf("afterlog run, with a collector of its own, adds %.1f ms\n\n",
           1000 * start.plain * (start.ratios[1] - 1));
    shell("sed 's/0 4 0 4 0 4/0 10 0 10 0 10/; s/^run 20/run 5000/' "
          "$SOURCE/tests/corpus/programs/melt.lmp >melt.lmp");
    if (has_command("lmp") && has_command("mpirun.openmpi"))
        measure_job("LAMMPS", LAMMPS);
    else
        puts("LAMMPS skipped: it or Open MPI is not installed");
    const char *torch = getenv("TEST_TORCH");
    if (torch && *torch)
        measure_job("DDP on Gloo", format("env OMP_NUM_THREADS=1 GLOO_SOCKET_IFNAME=lo "
                                          "%s/bin/python -m torch.distributed.run "
                                          "--master-addr 127.0.0.1 --nproc-per-node 2 "
                                          "$SOURCE/tests/bench/ddp_job.py 2>/dev/null",
                                          torch));
    else
        puts("DDP skipped: PyTorch needs micromamba, or TORCH=FOLDER");
    putchar('\n');
    shell("seq 8000000 >numbers; cp $(command -v seq) count; cp $(command -v sed) edit; cp "
          "$(command -v cut) pick");
    measure_writer("seq under another name", "./count 50000000");
    measure_writer("sed under another name", "./edit -n p numbers");
    measure_writer("cut under another name", "./pick -c 1-9 numbers");
    measure_writer("a loop of printf", "env SURVIVES=1 WAY=printf printing floods");
    measure_writer("a loop of sprintf and puts", "env SURVIVES=1 WAY=puts printing floods");
    measure_writer("a loop of Python's print", "python3 -c 'for i in range(1000000): print(i)'");
    return EXIT_SUCCESS;
}
