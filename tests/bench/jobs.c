/* What it takes to save a node's ranks, and to judge a large job. */
#include <fcntl.h>
#include <sys/resource.h>

#include "tests/bench/figures.h"
#include "tests/support/jobs.h"

#define LOCAL_RANKS 64
#define ALL_RANKS 100000
#define SLOW_HOSTS 64
#define JOBS 10000
#define RANKS_PER_JOB 4
#define ROUNDS 5
#define OPEN_MPI "mpirun.openmpi --allow-run-as-root --oversubscribe --mca btl self,vader"

/* Once the failing rank has said so. */
static double seconds_until_durable(struct process *failing) {
    await_text(failing, &failing->err, "SIGSEGV: incident");
    settle();
    int64_t durable_ns = clock_ns(CLOCK_REALTIME);
    finish(failing);
    const json_t *verdict = verdict_of("");
    assert_verdict(verdict, "crash", "[2]");
    for (int rank = 0; rank < LOCAL_RANKS; rank++)
        assert_true(member_is_set(frame_in(group_of(verdict, rank), "main"), "line"));
    return (double)(durable_ns - member_time_ns(json_object_get(verdict, "suspect"), "time")) /
           NS_PER_SECOND;
}

static double crash_among_idle_ranks(void) {
    struct process *others = start(
        "sh -c 'exec 3<&0; for rank in 0 1 $(seq 3 %d); do AFTERLOG_JOB=idle AFTERLOG_RANK=$rank "
        "./idle waits <&3 & done; wait'",
        LOCAL_RANKS - 1);
    await_text(others, &others->out, shell("yes ready | head -n %d", LOCAL_RANKS - 1));
    settle();
    double seconds = seconds_until_durable(start("AFTERLOG_JOB=idle AFTERLOG_RANK=2 ./idle segv"));
    finish(others);
    return seconds;
}

static double crash_among_mpi_ranks(void) {
    return seconds_until_durable(
        start("afterlog run --quiet --mpi -- " OPEN_MPI " -n %d ./solver segv", LOCAL_RANKS));
}

static void measure_saving(const char *label, const char *program, double (*crash)(void)) {
    auto_close int watch = watch_debug_data(program);
    double seconds[ROUNDS];
    size_t readings = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        shell("rm -rf store/*/*");
        seconds[round] = crash();
        size_t count = count_readings(watch);
        readings = count > readings ? count : readings;
    }
    double typical = median(seconds, ROUNDS);
    printf("  %-28s %5.2f s, at worst %.2f; target 3, %s. Debug data read %zu time%s\n", label,
           typical, seconds[ROUNDS - 1], met_if(typical < 3), readings, readings == 1 ? "" : "s");
}

static struct model_job model_of_last_job(void) {
    const json_t *verdict = verdict_of("");
    return (struct model_job){
        model_read(format("store/%u/%s", geteuid(), member_text(group_of(verdict, 2), "id"))),
        model_read(format("store/%u/%s", geteuid(), member_text(group_of(verdict, 0), "id")))};
}

/* The median time of a command whose output is dropped, and its peak memory in MiB. */
static double time_command(const char *command, double *peak) {
    double seconds[ROUNDS];
    struct rusage usage = {0};
    for (size_t round = 0; round < ROUNDS; round++) {
        int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        struct process *process = start("%s >/dev/null", command);
        process->reaped = wait4(process->pid, &process->status, 0, &usage) == process->pid;
        assert_exited(process, 0);
        seconds[round] = seconds_since(start_ns);
    }
    *peak = (double)usage.ru_maxrss / 1024;
    return median(seconds, ROUNDS);
}

static void measure_verdict(const struct model_job *model, int size) {
    for (int rank = 0; rank < size; rank++)
        model_write_rank(rank == 2 ? &model->culprit : &model->victim, "full", rank, size);
    shell("sync --file-system full");
    const char *verdict = shell("afterlog job --dir full");
    assert_contains(verdict, "Verdict: rank 2 on node0 ");
    assert_contains(verdict, format("  0-1,3-%d: ", size - 1));
    double peak;
    double typical = time_command("afterlog job --dir full", &peak);
    printf("  %6d ranks %5.2f s; target 5, %s. %3.0f MiB; target 256, %s\n", size, typical,
           met_if(typical < 5), peak, met_if(peak < 256));
    nftw("full", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void write_jobs(const struct model_job *model, int job_count, size_t host_count) {
    uint64_t seed = 1;
    for (int job = 1; job <= job_count; job++) {
        size_t first = random_below(&seed, host_count);
        const char *hosts[RANKS_PER_JOB];
        for (size_t i = 0; i < RANKS_PER_JOB; i++)
            hosts[i] = format("node%zu", (first + i) % host_count);
        model_write_job(model, "full", job, format("/opt/program%d", job % 3000), hosts,
                        RANKS_PER_JOB);
    }
    shell("sync --file-system full");
}

/* A job of 512 ranks among a thousand others. */
static void measure_slow_files(const struct model_job *model) {
    write_jobs(model, JOBS / 10, SLOW_HOSTS);
    const char *hosts[8 * SLOW_HOSTS];
    for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
        hosts[i] = format("node%zu", i / 8);
    model_write_job(model, "full", JOBS, "/opt/large", hosts, ARRAY_SIZE(hosts));
    const char *command =
        format("LD_PRELOAD=$BUILD/bench/slow_files.so afterlog job %d --dir full", JOBS);
    assert_contains(shell("%s", command), "512 ranks, with incidents from 64 hosts");
    printf("\nA verdict on 512 ranks among %d other incidents, at 1 ms a call: %.2f s\n",
           JOBS / 10 * RANKS_PER_JOB, time_command(command, &(double){0}));
    nftw("full", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void measure_cluster(const struct model_job *model, int job_count) {
    write_jobs(model, job_count, (size_t)job_count / 10);
    assert_int_equal(count_in(shell("afterlog jobs --dir full --no-legend"), "crashed by"),
                     job_count);
    printf("\n%d jobs of %d ranks from %d hosts, median of %d runs\n", job_count, RANKS_PER_JOB,
           job_count / 10, ROUNDS);
    static const char *const verbs[] = {"jobs", "nodes"};
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        double peak;
        double typical = time_command(format("afterlog %s --dir full", verbs[i]), &peak);
        printf("  %-5s %5.2f s; target 5, %s. %.0f MiB\n", verbs[i], typical, met_if(typical < 5),
               peak);
    }
    nftw("full", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void) {
    bench_start();
    start_collector();
    printf("One crash among %d ranks, until all are durable, median of %d runs\n", LOCAL_RANKS,
           ROUNDS);
    shell("cp $BUILD/programs/deaths-static idle");
    measure_saving("ranks that sleep", "idle", crash_among_idle_ranks);
    if (has_command("mpicc.openmpi")) {
        shell("mpicc.openmpi -g -O2 $SOURCE/tests/programs/runtimes/solver.c -o solver");
        measure_saving("Open MPI ranks that spin", "solver", crash_among_mpi_ranks);
    }
    __attribute__((cleanup(model_job_done))) struct model_job model = model_of_last_job();
    printf("\nA verdict, median of %d runs\n", ROUNDS);
    measure_verdict(&model, ALL_RANKS / 10);
    measure_verdict(&model, ALL_RANKS);
    measure_slow_files(&model);
    measure_cluster(&model, JOBS / 10);
    measure_cluster(&model, JOBS);
    return EXIT_SUCCESS;
}
