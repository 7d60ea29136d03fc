/* What afterlog costs a process at its start, at an error, at a dump and at a crash. */
#include <signal.h>
#include <spawn.h>

#include "tests/bench/figures.h"

#define SUBJECT BUILD_DIR "/bench/subject"
#define ROUNDS 21
#define START_ROUNDS 301

/* Without a shell, whose own start would hide ours. */
static double time_start(const char *program) {
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    pid_t child;
    int status;
    if (posix_spawn(&child, program, NULL, NULL, (char *[]){"subject", "starts", NULL}, environ) ||
        waitpid(child, &status, 0) < 0 || status)
        fail_msg("%s failed", program);
    return ms_since(start_ns);
}

/* Its private pages, and all of its segment, touched or not. */
static double memory_kib(const char *program) {
    struct process *process = await_ready(start("THREADS=1 RECORDS=100000 %s crashes", program));
    double kib =
        (double)status_number(process, "RssAnon") +
        strtod(shell("for fd in /proc/%d/fd/*; do case $(readlink $fd) in *[/:]afterlog-*) "
                     "du -Lk $fd;; esac; done",
                     process->pid),
               NULL);
    end_with(process, SIGINT);
    return kib;
}

static void measure_start(void) {
    double added[START_ROUNDS];
    for (size_t i = 0; i < START_ROUNDS; i++)
        added[i] = time_start(SUBJECT) - time_start(SUBJECT "-plain");
    print_at_most("added to a process that logs once", median(added, START_ROUNDS), "ms", 1);
    print_at_most("added memory, with a full ring",
                  (memory_kib(SUBJECT) - memory_kib(SUBJECT "-plain")) / 1024, "MiB", 1);
}

static void measure_markers(void) {
    double us[2][ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        struct process *process = start("RECORDS=100000 " SUBJECT " errs");
        for (size_t i = 0; i < 2; i++) {
            us[i][round] = strtod(await_ready(process)->out.text, NULL) / 1000;
            forget_output(process);
            settle();
            proceed(process);
        }
        finish(process);
    }
    print_at_most("the first error marker, with a full ring", median(us[0], ROUNDS), "us", 300);
    print_at_most("a later one", median(us[1], ROUNDS), "us", 500);
}

static double longest_pause_ms(struct process *process) {
    forget_output(process);
    kill(process->pid, SIGUSR1);
    await_text(process, &process->out, "\n");
    return strtod(process->out.text, NULL) / NS_PER_MS;
}

/* The process has a core to itself, or the time for which it is merely crowded out would count. */
static void measure_dump(void) {
    long last_core = sysconf(_SC_NPROCESSORS_ONLN) - 1;
    const char *others = format("0-%ld", last_core ? last_core - 1 : 0);
    shell("taskset -apc %s %d", others, rig.collector->pid);
    struct process *process =
        await_ready(start("RECORDS=10000 taskset -c %ld " SUBJECT " watches_the_clock", last_core));
    double ms[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        longest_pause_ms(process);
        shell("exec taskset -c %s afterlog dump %d", others, process->pid);
        ms[round] = longest_pause_ms(process);
    }
    end_with(process, SIGINT);
    shell("taskset -apc 0-%ld %d", last_core, rig.collector->pid);
    print_at_most("stopped by a dump: 16 threads, full rings", median(ms, ROUNDS), "ms", 5);
}

/* Returns 0 if it is not installed. */
static double time_tool(const char *tool, const char *arguments, const struct process *process) {
    if (!has_command(tool))
        return 0;
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    const char *stacks = shell("exec %s %s -p %d", tool, arguments, process->pid);
    double ms = ms_since(start_ns);
    assert_contains(stacks, "subject.c:");
    return ms;
}

static void measure_crash(const char *title, int records) {
    enum {
        HELD,
        DURABLE,
        EU_STACK,
        GDB,
        OF_EU_STACK,
        OF_GDB,
        FIGURES
    };
    double ms[FIGURES][ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        struct process *process = await_ready(start("RECORDS=%d " SUBJECT " crashes", records));
        ms[EU_STACK][round] = time_tool("eu-stack", "-i -s", process);
        ms[GDB][round] = time_tool("gdb", "-nx -batch -ex 'thread apply all bt'", process);
        int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        assert_died_of(finish(process), SIGSEGV);
        ms[HELD][round] = ms_since(start_ns);
        assert_int_equal(settle(), 0);
        ms[DURABLE][round] = ms_since(start_ns);
        ms[OF_EU_STACK][round] = ms[DURABLE][round] / ms[EU_STACK][round];
        ms[OF_GDB][round] = ms[DURABLE][round] / ms[GDB][round];
    }
    assert_int_equal(count_in(shell("afterlog show --json --dir store"), "\"function\":\"work\""),
                     15);
    printf("\nA crash with 16 threads and %s: %.1f ms; eu-stack %.1f, gdb %.1f\n", title,
           median(ms[DURABLE], ROUNDS), median(ms[EU_STACK], ROUNDS), median(ms[GDB], ROUNDS));
    print_at_most("from the fault until the process is gone", median(ms[HELD], ROUNDS), "ms", 20);
    if (ms[EU_STACK][0] > 0)
        print_at_most("until the incident is durable", median(ms[OF_EU_STACK], ROUNDS),
                      "x eu-stack's time", 1);
    if (ms[GDB][0] > 0)
        print_at_most("until the incident is durable", median(ms[OF_GDB], ROUNDS), "x gdb's", 0.33);
}

int main(void) {
    bench_start();
    unsetenv("DEBUGINFOD_URLS");
    start_collector();
    measure_start();
    measure_markers();
    measure_dump();
    measure_crash("1000 records in each", 1000);
    measure_crash("full rings", 10000);
    return EXIT_SUCCESS;
}
