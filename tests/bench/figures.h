/* What the benchmarks that use the tests' rig share. */
#pragma once

#include <ftw.h>

#include "collectord/base/proc.h"
#include "shm/base/clock.h"
#include "tests/bench/results.h"
#include "tests/support/copies.h"
#include "tests/support/rig.h"

static inline double seconds_since(int64_t start_ns) {
    return (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / NS_PER_SECOND;
}

static inline long status_number(const struct process *process, const char *key) {
    char status[STATUS_SIZE];
    read_text(status, sizeof status, "/proc/%d/status", process->pid);
    return strtol(status_field(status, key), NULL, 10);
}

static inline double ms_since(int64_t start_ns) {
    return 1000 * seconds_since(start_ns);
}

static inline void forget_output(struct process *process) {
    process->out.text[process->out.length = 0] = '\0';
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

/* Also after a failed check, which cmocka turns into exit() outside a test. */
static inline void clean_up(void) {
    /* On a disk that discards, this takes longer than the rig would wait. */
    nftw("full", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    rig_teardown(NULL);
}

static inline void bench_start(void) {
    setlinebuf(stdout);
    if (rig_setup(NULL) != 0 || atexit(clean_up) != 0)
        exit(EXIT_FAILURE);
}
