/* The cost of a log call, against the least that any recorder must do, in one run. */
#include <afterlog.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "shm/machine.h"
#include "shm/util.h"
#include "tests/bench/calls.h"
#include "tests/bench/median.h"

#define ROUNDS 101
#define FLOOR_RING_SIZE (256 * 1024)

/* Not constants, so that the compiler can neither measure the string nor drop a store. */
static const char *volatile file_name = "/data/train/shard-00017.tfrecord";
static volatile double loss = 0.4375;

__attribute__((noinline)) static void floor_loop(void) {
    static volatile uint64_t ring[FLOOR_RING_SIZE / sizeof(uint64_t)];
    uint64_t value = (uint64_t)loss;
    for (unsigned i = 0; i < CALLS; i++) {
        volatile uint64_t *record = &ring[(size_t)i * 4 % ARRAY_SIZE(ring)];
        record[0] = machine_counter();
        record[1] = i;
        record[2] = i + 1;
        record[3] = value;
    }
}

__attribute__((noinline)) static void no_arguments(void) {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_DEBUG("step done");
}

__attribute__((noinline)) static void three_numbers(void) {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_DEBUG("step %d batch %d loss %f", i, i + 1, loss);
}

__attribute__((noinline)) static void number_and_string(void) {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_DEBUG("step %d reads %s", i, file_name);
}

__attribute__((noinline)) static void three_numbers_and_string(void) {
    for (int i = 0; i < CALLS; i++)
        AFTERLOG_DEBUG("step %d batch %d loss %f from %s", i, i + 1, loss, file_name);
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

static struct {
    const char *name;
    void (*loop)(void);
    double target;
    double ns[ROUNDS];
    double ratios[ROUNDS];
} cases[] = {
    {.name = "floor: counter and 32 bytes", .loop = floor_loop},
    {.name = "no arguments", .loop = no_arguments},
    {.name = "three numbers", .loop = three_numbers, .target = 1.25},
    {.name = "a number, a 32-byte string", .loop = number_and_string, .target = 1.7},
    {.name = "three numbers, a 32-byte string", .loop = three_numbers_and_string, .target = 1.7},
    {.name = "disabled level", .loop = disabled_level},
    {.name = "afterlog_log, three numbers", .loop = run_time_format},
    {.name = "a number, a 32-byte std::string", .loop = number_and_std_string, .target = 1.7},
    {.name = "a number, a 32-byte string_view", .loop = number_and_string_view, .target = 1.7},
    {.name = "stream: a number, that string", .loop = stream_of_number_and_string},
    {.name = "stream: three numbers", .loop = stream_of_three_numbers},
    {.name = "stream: disabled level", .loop = disabled_stream},
};

static double time_loop(void (*loop)(void)) {
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    loop();
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
           CALLS;
}

int main(void) {
    afterlog_set_level(AFTERLOG_THRESHOLD_RECORD, AFTERLOG_LEVEL_DEBUG);
    afterlog_set_level(AFTERLOG_THRESHOLD_CONSOLE, AFTERLOG_LEVEL_WARN);
    /* The cases take turns, so that each ratio is to a floor measured moments before. */
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
            cases[i].ns[round] = time_loop(cases[i].loop);
            cases[i].ratios[round] = cases[i].ns[round] / cases[0].ns[round];
        }

    printf("Median of %d rounds of %d calls, through libafterlog.so\n\n", ROUNDS, CALLS);
    printf("%-32s %8s %8s  %s\n", "", "ns/call", "x floor", "target");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        double ratio = median(cases[i].ratios, ROUNDS);
        printf("%-32s %8.2f %8.2f", cases[i].name, median(cases[i].ns, ROUNDS), ratio);
        if (cases[i].target > 0)
            printf("  %.2f, %s", cases[i].target, ratio <= cases[i].target ? "met" : "MISSED");
        putchar('\n');
    }
    return EXIT_SUCCESS;
}
