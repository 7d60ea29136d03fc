/* Answers each line of its input, "ORDER SHAPE", with a line of figures. */
#include "tests/bench/contender.h"

#include <signal.h>
#include <stdio.h>

#include "shm/base/clock.h"
#include "shm/base/machine.h"
#include "tests/bench/results.h"

#define SUSTAINED_NS (10 * NS_PER_MS)
#define SUSTAINED_CALLS 200000
#define SUSTAINED_BATCH 5000
#define BURSTS 1000
#define BURST_SIZE 20
#define BURST_PAUSE_NS 100000

const char *volatile file_name = "/data/train/shard-00017.tfrecord";
volatile double loss = 0.4375;

__attribute__((weak)) void contender_start(void) {
}
__attribute__((weak)) void contender_drain(void) {
}

/* Until the records have left any queue, or a logger that only enqueues would never pay for them.
 */
static void time_sustained(void (*log)(int)) {
    long calls = 0;
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (; clock_ns(CLOCK_MONOTONIC) - start_ns < SUSTAINED_NS && calls < SUSTAINED_CALLS;
         calls += SUSTAINED_BATCH)
        log(SUSTAINED_BATCH);
    contender_drain();
    printf("%f\n", (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / (double)calls);
}

static uint64_t ordered_counter(void) {
#if defined(__x86_64__)
    __builtin_ia32_lfence();
#endif
    return machine_counter();
}

/* The mean of a call in each burst, with pauses in which a queue empties. */
static void time_bursts(void (*log)(int)) {
    static double ticks[BURSTS];
    struct clock_anchor start = clock_anchor_now(TICKS_COUNTER);
    for (size_t i = 0; i < BURSTS; i++) {
        for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + BURST_PAUSE_NS;
             clock_ns(CLOCK_MONOTONIC) < end_ns;)
            continue;
        uint64_t before = ordered_counter();
        log(BURST_SIZE);
        ticks[i] = (double)(ordered_counter() - before) / BURST_SIZE;
    }
    contender_drain();
    double ns_per_tick = clock_scale_between(start, clock_anchor_now(TICKS_COUNTER)).ns_per_tick;
    for (size_t i = 0; i < BURSTS; i++)
        printf("%.2f ", ticks[i] * ns_per_tick);
    putchar('\n');
}

int main(int argc, char **argv) {
    static void (*const loops[SHAPE_COUNT])(int) = {log_no_arguments, log_three_numbers,
                                                    log_with_string};
    contender_start();
    if (argc > 1) {
        log_three_numbers((int)strtol(argv[1], NULL, 10));
        raise(SIGKILL);
    }
    setlinebuf(stdout);
    for (char line[16]; fgets(line, sizeof line, stdin);)
        (line[0] == 's' ? time_sustained
                        : time_bursts)(loops[(unsigned)(line[2] - '0') % SHAPE_COUNT]);
    return EXIT_SUCCESS;
}
