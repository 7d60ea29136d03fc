#include "collectord/daemon/monitors/failed_child.h"

#include <signal.h>

#include "shm/base/clock.h"
#include "shm/format/names.h"

/* Nearly every program exits with 1 or 2, so that a match says little. */
#define EXIT_GENERIC_MAX 2
/* xargs(1) and timeout(1) say by these what became of a child. */
#define EXIT_CHILD_FAILED 123
#define EXIT_TIMED_OUT 124
/* A parent takes this long to end, such as Python with PyTorch loaded. */
#define ENDING_NS (2 * NS_PER_SECOND)
/* A command that takes less, such as grep or rm, is no job's work. */
#define BRIEF_NS (500 * NS_PER_MS)
/* What has run for this long was the work itself, and no probe. */
#define WORK_NS (10 * NS_PER_SECOND)
#define CLEARING_UP_NS (60 * NS_PER_SECOND)
/* Copying results may take long, and is then followed by `exit $status`. */
#define COPYING_NS (600 * NS_PER_SECOND)

static int64_t longer(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t run_time_ns(const struct process_end *process) {
    return process->ended_ns - process->started_ns;
}

static bool is_brief(const struct process_end *process) {
    return run_time_ns(process) < BRIEF_NS;
}

/* How long a script may clear up after this child: the more it ran, the more there is to clear. */
static int64_t clearing_up_ns(const struct process_end *child) {
    int64_t ran_ns = run_time_ns(child);
    return is_brief(child) ? BRIEF_NS
                           : ran_ns + (3 * ran_ns < CLEARING_UP_NS ? 3 * ran_ns : CLEARING_UP_NS);
}

int64_t failure_lifetime_ns(const struct process_end *child) {
    return longer(clearing_up_ns(child), COPYING_NS);
}

static bool has_telling_code(const struct process_end *parent, const struct process_end *child) {
    return parent->exit_code == EXIT_CHILD_FAILED ||
           (parent->exit_code == child->exit_code && child->exit_code > EXIT_GENERIC_MAX);
}

bool failure_is_passed_up(const struct process_end *parent, const struct process_end *child,
                          struct child_times times) {
    int64_t later_ns = parent->ended_ns - child->ended_ns;
    bool has_same_code = parent->exit_code == child->exit_code;
    /* A script also ends the servers that it started, whatever it fails of. */
    if (child->kind == FAILURE_TERMINATED)
        return ((has_same_code && child->signal != SIGINT && child->signal != SIGHUP) ||
                parent->exit_code == EXIT_TIMED_OUT) &&
               later_ns <= CLEARING_UP_NS;
    if (has_telling_code(parent, child))
        return later_ns <= failure_lifetime_ns(child);
    if (signal_is_crash(parent->signal))
        return false;
    /* Python programs try git and their like as they start, and fail for reasons of their own. */
    if (parent->is_python && !has_same_code && is_brief(child) && child->kind != FAILURE_FAULT)
        return false;
    /* It has only waited for its other children since, as make does. */
    if (times.last_start_ns < child->ended_ns)
        return parent->ended_ns - longer(child->ended_ns, times.last_end_ns) <=
               longer(run_time_ns(child), ENDING_NS);
    if (has_same_code || (child->signal && !is_brief(child)))
        return later_ns <= clearing_up_ns(child);
    /* A probe that imports a large package takes seconds to raise its exception. */
    return run_time_ns(child) >= (child->kind == FAILURE_FAULT ? WORK_NS : BRIEF_NS) &&
           later_ns <= run_time_ns(child) / 2;
}

/* Whether `later` is only clearing up after `earlier`, or was brought down by it. */
static bool follows_from(const struct process_end *parent, const struct process_end *later,
                         const struct process_end *earlier) {
    bool has_code = earlier->exit_code == parent->exit_code;
    bool later_has_code = later->exit_code == parent->exit_code;
    if (later->started_ns <= earlier->ended_ns)
        return later->ended_ns - earlier->ended_ns <= longer(run_time_ns(earlier), ENDING_NS);
    if (has_telling_code(parent, earlier) != has_telling_code(parent, later))
        return has_telling_code(parent, earlier);
    if (is_brief(earlier))
        return has_code && later_has_code && later->kind == FAILURE_SILENT && is_brief(later) &&
               earlier->kind > later->kind;
    bool tells_more = (earlier->signal && !later->signal) ||
                      (later->kind == FAILURE_SILENT && earlier->kind > later->kind &&
                       (has_code || !later_has_code));
    return run_time_ns(later) <= run_time_ns(earlier) / 5 &&
           (tells_more || run_time_ns(earlier) >= WORK_NS);
}

bool failure_explains_more(const struct process_end *parent, const struct process_end *a,
                           const struct process_end *b) {
    if ((a->kind == FAILURE_TERMINATED) != (b->kind == FAILURE_TERMINATED))
        return b->kind == FAILURE_TERMINATED;
    return a->ended_ns < b->ended_ns ? follows_from(parent, b, a) : !follows_from(parent, a, b);
}
