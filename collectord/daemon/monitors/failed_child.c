#include "collectord/daemon/monitors/failed_child.h"

#include "shm/base/clock.h"
#include "shm/format/names.h"

/* What nearly every program exits with, so that a match says little. */
#define EXIT_GENERIC 1
/* timeout(1) */
#define EXIT_TIMED_OUT 124
/* A parent takes this long to end, such as Python with PyTorch loaded. */
#define ENDING_NS (2 * NS_PER_SECOND)
/* And this long for a few quick commands. */
#define BRIEF_NS (500 * NS_PER_MS)
/* Copying results may take long, and is then followed by `exit $status`. */
#define CLEARING_UP_NS (600 * NS_PER_SECOND)
/* What has run for this long was the work itself, and no probe. */
#define WORK_NS (10 * NS_PER_SECOND)

static int64_t longer(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t run_time_ns(const struct process_end *process) {
    return process->ended_ns - process->started_ns;
}

int64_t failure_lifetime_ns(const struct process_end *child) {
    return longer(run_time_ns(child),
                  child->exit_code == EXIT_GENERIC ? ENDING_NS : CLEARING_UP_NS);
}

static bool shares_telling_code(const struct process_end *parent, const struct process_end *child) {
    return parent->exit_code == child->exit_code && child->exit_code != EXIT_GENERIC;
}

bool failure_is_passed_up(const struct process_end *parent, const struct process_end *child,
                          int64_t last_start_ns) {
    int64_t later_ns = parent->ended_ns - child->ended_ns;
    if (shares_telling_code(parent, child))
        return later_ns <= failure_lifetime_ns(child);
    if (signal_is_crash(parent->signal))
        return false;
    /* A script also ends the servers that it started, whatever it fails of. */
    if (child->is_terminated && parent->exit_code != EXIT_TIMED_OUT)
        return false;
    if (last_start_ns < child->ended_ns)
        return later_ns <= longer(run_time_ns(child), ENDING_NS);
    if (parent->exit_code == child->exit_code)
        return later_ns <= longer(run_time_ns(child), BRIEF_NS);
    return run_time_ns(child) >= BRIEF_NS && later_ns <= run_time_ns(child) / 2;
}

static int weight(const struct process_end *parent, const struct process_end *child) {
    bool is_the_work = run_time_ns(child) >= WORK_NS &&
                       parent->ended_ns - child->ended_ns <= run_time_ns(child) / 10;
    return child->is_terminated ? 0 : shares_telling_code(parent, child) || is_the_work ? 2 : 1;
}

bool failure_explains_more(const struct process_end *parent, const struct process_end *a,
                           const struct process_end *b) {
    if (weight(parent, a) != weight(parent, b))
        return weight(parent, a) > weight(parent, b);
    /* Of steps in a row the parent went on from the earlier. Side by side, the first brings the
     * rest down. */
    bool are_in_a_row = a->started_ns > b->ended_ns || b->started_ns > a->ended_ns;
    return are_in_a_row ? a->ended_ns > b->ended_ns : a->ended_ns < b->ended_ns;
}
