/* The cost of each kind of call, against the least that any recorder must do, in one run. */
#include <afterlog.h>
#include <pthread.h>

#include "shm/base/clock.h"
#include "tests/bench/calls.h"
#include "tests/bench/floor.h"
#include "tests/bench/results.h"

#define ROUNDS 101
#define COMPUTE_ROUNDS 1001
#define COMPUTE_STEPS 100
#define TRIAL_PASSES 10
#define COMPUTE_STEP_NS 10000

/* Not constants, so that the compiler can neither measure the string nor drop a store. */
static const char *volatile file_name = "/data/train/shard-00017.tfrecord";
static volatile double loss = 0.4375;

__attribute__((noinline)) static void floor_loop(void) {
    floor_records(CALLS, (uint64_t)loss);
}

__attribute__((noinline)) static void three_numbers(void) {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_DEBUG("step %d batch %d loss %f", i, i + 1, loss);
}

__attribute__((noinline)) static void number_and_string(void) {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_DEBUG("step %d reads %s", i, file_name);
}

__attribute__((noinline)) static void disabled_level(void) {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_TRACE("step %d batch %d loss %f", i, i + 1, loss);
}

__attribute__((noinline)) static void run_time_format(void) {
    for (int i = 0; i < CALLS; i++)
        afterlog_log(AFTERLOG_LEVEL_DEBUG, NULL, __FILE__, __LINE__, __func__,
                     "step %d batch %d loss %f", i, i + 1, loss);
}

__attribute__((noinline)) static void repeated_error(void) {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_ERROR("step %d batch %d loss %f", i, i + 1, loss);
}

__attribute__((noinline)) static void traced_call(void) {
    for (int i = 0; i < CALLS / 2; i++)
        afterlog_trace_end(afterlog_trace_api("cublasGemmStridedBatchedEx"), 0);
}

__attribute__((noinline)) static void traced_launch(void) {
    static const char name[] = "_ZN2at6native29vectorized_elementwise_kernelILi4EfEEviT0_";
    for (int i = 0; i < CALLS / 4; i++) {
        struct afterlog_trace trace = afterlog_trace_kernel(name, 0, 1);
        afterlog_trace_end(trace, 0);
        afterlog_trace_complete(&(struct afterlog_event){AFTERLOG_TRACE_KERNEL, .name = name,
                                                         .stream = 1, .launch = trace.launch,
                                                         .device_ns = 2000});
        afterlog_trace_sync(0, 1, trace.launch);
    }
}

__attribute__((noinline)) static void untraced_span(void) {
    for (int i = 0; i < CALLS; i++)
        afterlog_trace_end(afterlog_trace_span("step"), 0);
}

static struct {
    const char *name;
    void (*loop)(void);
    double target_ns;
    double ns[ROUNDS];
    double ratios[ROUNDS];
} cases[] = {
    {.name = "floor: counter and 32 bytes", .loop = floor_loop},
    {.name = "three numbers", .loop = three_numbers},
    {.name = "a number, a 32-byte string", .loop = number_and_string},
    {.name = "a number, a 32-byte std::string", .loop = number_and_std_string},
    {.name = "a number, a 32-byte string_view", .loop = number_and_string_view},
    {.name = "disabled level", .loop = disabled_level, .target_ns = 1},
    {.name = "a suppressed error, console off", .loop = repeated_error, .target_ns = 100},
    {.name = "afterlog_log, three numbers", .loop = run_time_format},
    {.name = "stream: a number, that string", .loop = stream_of_number_and_string},
    {.name = "stream: three numbers", .loop = stream_of_three_numbers},
    {.name = "stream: disabled level", .loop = disabled_stream},
    {.name = "trace: enter or leave", .loop = traced_call},
    {.name = "trace: each of a launch's four", .loop = traced_launch},
    {.name = "trace: a span while that is off", .loop = untraced_span, .target_ns = 1},
};

static double time_loop(void (*loop)(void)) {
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    loop();
    return (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / CALLS;
}

static void compare_cases(void) {
    /* The cases take turns, so that each ratio is to a floor measured moments before. */
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
            cases[i].ns[round] = time_loop(cases[i].loop);
            cases[i].ratios[round] = cases[i].ns[round] / cases[0].ns[round];
        }
    printf("%-32s %8s %8s\n", "", "ns/call", "x floor");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        double ns = median(cases[i].ns, ROUNDS);
        printf("%-32s %8.2f %8.2f", cases[i].name, ns, median(cases[i].ratios, ROUNDS));
        if (cases[i].target_ns > 0)
            printf("  at most %g ns, %s", cases[i].target_ns, met_if(ns <= cases[i].target_ns));
        putchar('\n');
    }
}

static pthread_barrier_t barrier;

/* Thread 0 logs alone, then thread 1, then both. One that is not timed computes, as a job's would.
 */
static void *log_in_turns(void *context) {
    static int next_number;
    static int running;
    int number = add_relaxed(&next_number, 1) - 1;
    double *ratios = context;
    for (size_t round = 0; round < ROUNDS; round++) {
        double ns[3] = {0};
        for (int turn = 0; turn < 3; turn++) {
            bool logs = turn == number || turn == 2;
            add_relaxed(&running, logs);
            pthread_barrier_wait(&barrier);
            if (logs) {
                ns[turn] = time_loop(three_numbers);
                add_relaxed(&running, -1);
            }
            while (load_relaxed(&running))
                continue;
            pthread_barrier_wait(&barrier);
        }
        ratios[round] = ns[2] / ns[number];
    }
    return NULL;
}

static void compare_threads(void) {
    static double ratios[2][ROUNDS];
    pthread_t other;
    if (pthread_barrier_init(&barrier, NULL, 2) ||
        pthread_create(&other, NULL, log_in_turns, ratios[1]))
        abort();
    log_in_turns(ratios[0]);
    pthread_join(other, NULL);
    double first = median(ratios[0], ROUNDS);
    double second = median(ratios[1], ROUNDS);
    print_at_most("two threads, the slower", first > second ? first : second, "x itself alone",
                  1.1);
}

/* Works through the first-level cache, of which a record takes a line away. */
__attribute__((noinline)) static void compute(size_t passes) {
    static float values[4096];
    for (size_t pass = 0; pass < passes; pass++) {
        for (size_t i = 0; i < ARRAY_SIZE(values); i++)
            values[i] = values[i] * 0.5F + 1;
        __asm__ volatile("" : : "r"(values) : "memory");
    }
}

__attribute__((noinline)) static double time_steps(size_t passes, bool logs) {
    /* By the level, so that both run the same code at the same addresses. */
    afterlog_set_level(AFTERLOG_THRESHOLD_RECORD,
                       logs ? AFTERLOG_LEVEL_DEBUG : AFTERLOG_LEVEL_INFO);
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (int i = 0; i < COMPUTE_STEPS; i++) {
        compute(passes);
        AFTERLOG_DEBUG("step %d batch %d loss %f", i, i + 1, loss);
    }
    return (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / COMPUTE_STEPS;
}

static void compare_computing(void) {
    static double ratios[COMPUTE_ROUNDS];
    double trials[11];
    for (size_t i = 0; i < ARRAY_SIZE(trials); i++)
        trials[i] = time_steps(TRIAL_PASSES, false) / TRIAL_PASSES;
    size_t passes = (size_t)(COMPUTE_STEP_NS / median(trials, ARRAY_SIZE(trials)));
    for (size_t round = 0; round < COMPUTE_ROUNDS; round++) {
        bool logs_first = round % 2;
        double first = time_steps(passes, logs_first);
        double second = time_steps(passes, !logs_first);
        ratios[round] = logs_first ? first / second : second / first;
    }
    print_at_most("a loop that logs every 10 us", 100 * (median(ratios, COMPUTE_ROUNDS) - 1),
                  "% slower", 0.5);
}

int main(void) {
    afterlog_set_level(AFTERLOG_THRESHOLD_RECORD, AFTERLOG_LEVEL_DEBUG);
    afterlog_set_level(AFTERLOG_THRESHOLD_CONSOLE, AFTERLOG_LEVEL_OFF);
    if (!afterlog_trace_is_on(AFTERLOG_TRACE_API) || afterlog_trace_is_on(AFTERLOG_TRACE_SPAN))
        return fputs("Run this with AFTERLOG_TRACE=all,-span.\n", stderr) != EOF;
    compare_cases();
    putchar('\n');
    compare_threads();
    compare_computing();
    return EXIT_SUCCESS;
}
