/* afterlog beside other loggers. They take turns, and all but the one that is timed are stopped. */
#include <signal.h>

#include "tests/bench/contender.h"
#include "tests/bench/figures.h"

#define SUSTAINED_ROUNDS 31
#define BURST_ROUNDS 10
#define LAST_RECORDS "1000"

enum {
    FLOOR,
    IN_EXECUTABLE,
    IN_LIBRARY,
    COARSE,
    LTTNG,
    SPDLOG,
    QUILL,
    OSTRINGSTREAM,
    LOGGER_COUNT
};

/* A member of the tracing group would reach the machine's daemon, and not ours. */
#define LTTNG_COMMAND "lttng --no-sessiond --group no-such-group "
#define OUR_SURVIVORS "afterlog log --dir store | grep -c 'step .* batch'"
#define SURVIVORS_IN(files) "cat /dev/null " files " | grep -c 'step .* batch' || true"

static struct logger {
    const char *name;
    const char *program;
    const char *survivors; /* a command that counts them; NULL: it keeps nothing outside itself */
    struct process *process;
    double sustained[SHAPE_COUNT][SUSTAINED_ROUNDS];
    double *bursts;
    size_t burst_count;
    double memory_kib;
} loggers[LOGGER_COUNT] = {
    {.name = "floor", .program = "floor"},
    {.name = "afterlog", .program = "afterlog", .survivors = OUR_SURVIVORS},
    {.name = "  from a shared library", .program = "afterlog-shared", .survivors = OUR_SURVIVORS},
    {.name = "  with the coarse clock", .program = "afterlog-coarse", .survivors = OUR_SURVIVORS},
    {.name = "LTTng-UST, snapshot",
     .program = "lttng",
     .survivors =
         LTTNG_COMMAND "snapshot record >/dev/null; babeltrace2 snapshots | grep -c bench:numbers"},
    {.name = "spdlog, backtrace", .program = "spdlog", .survivors = SURVIVORS_IN("spdlog.log")},
    {.name = "Quill", .program = "quill", .survivors = SURVIVORS_IN("quill.log")},
    {.name = "ostringstream ring", .program = "ostringstream"},
};

#define EACH_LOGGER(logger)            \
    struct logger *logger = loggers;   \
    (logger) < loggers + LOGGER_COUNT; \
    (logger)++

static const char *path_of(const struct logger *logger) {
    return format(BUILD_DIR "/bench/logger-%s", logger->program);
}

static void start_lttng_session(void) {
    shell(LTTNG_COMMAND "create --snapshot --output \"$PWD/snapshots\"");
    shell(LTTNG_COMMAND "enable-channel -u --subbuf-size 64k --num-subbuf 4 ring");
    shell(LTTNG_COMMAND "enable-event -u -c ring 'bench:*'");
    shell(LTTNG_COMMAND "start");
}

/* Root's daemon would be the machine's, so it gets a /run of its own. Returns NULL if it cannot. */
static struct process *start_lttng(void) {
    if (access(path_of(&loggers[LTTNG]), X_OK) < 0 || !has_command("lttng-sessiond") ||
        !has_command("babeltrace2") ||
        (geteuid() == 0 && (!rig.has_own_shm || run("mount -t tmpfs run /run")->status)))
        return NULL;
    setenv("LTTNG_HOME", rig.folder, true);
    struct process *daemon =
        start("sh -c 'trap \"echo ready\" USR1; trap \"kill \\$!; wait\" TERM; "
              "lttng-sessiond --no-kernel --sig-parent & wait; wait'");
    await_text(daemon, &daemon->out, "ready");
    start_lttng_session();
    return daemon;
}

static const char *ask(struct logger *logger, char order, enum shape shape) {
    struct process *process = logger->process;
    forget_output(process);
    kill(process->pid, SIGCONT);
    dprintf(process->input, "%c %d\n", order, shape);
    await_text(process, &process->out, "\n");
    suspend(process);
    return process->out.text;
}

static void add_bursts(struct logger *logger) {
    char *end;
    for (const char *at = ask(logger, 'b', SHAPE_THREE_NUMBERS); *at != '\n'; at = end + 1)
        *array_push(logger->bursts, logger->burst_count) = strtod(at, &end);
}

static void take_turns(void) {
    for (size_t round = 0; round < BURST_ROUNDS; round++)
        for (EACH_LOGGER(logger))
            if (logger->process)
                add_bursts(logger);
    /* Before a queue without a bound has been flooded. */
    for (EACH_LOGGER(logger))
        if (logger->process)
            logger->memory_kib = (double)(status_number(logger->process, "RssAnon") +
                                          status_number(logger->process, "RssShmem"));
    for (size_t round = 0; round < SUSTAINED_ROUNDS; round++)
        for (enum shape shape = 0; shape < SHAPE_COUNT; shape++)
            for (EACH_LOGGER(logger))
                if (logger->process)
                    logger->sustained[shape][round] = strtod(ask(logger, 's', shape), NULL);
}

/* Of figures from the same round. */
static double ratio(size_t above, size_t below, enum shape shape) {
    double ratios[SUSTAINED_ROUNDS];
    for (size_t i = 0; i < SUSTAINED_ROUNDS; i++)
        ratios[i] = loggers[above].sustained[shape][i] / loggers[below].sustained[shape][i];
    return median(ratios, SUSTAINED_ROUNDS);
}

static double burst(size_t logger, double share) {
    return percentile(loggers[logger].bursts, loggers[logger].burst_count, share);
}

static long count_survivors(const struct logger *logger) {
    if (logger == &loggers[LTTNG]) {
        shell(LTTNG_COMMAND "destroy");
        start_lttng_session();
    }
    assert_died_of(run("%s " LAST_RECORDS, path_of(logger)), SIGKILL);
    settle();
    return logger->survivors ? strtol(shell("%s", logger->survivors), NULL, 10) : 0;
}

static void print_row(const struct logger *logger) {
    printf("%-24s", logger->name);
    if (!logger->process) {
        puts(" skipped: it is not installed");
        return;
    }
    for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
        struct logger copy = *logger;
        printf(" %7.1f", median(copy.sustained[shape], SUSTAINED_ROUNDS));
    }
    size_t index = (size_t)(logger - loggers);
    printf("  %7.1f %7.1f %7.1f %7.0f %9ld\n", burst(index, 0.5), burst(index, 0.99),
           burst(index, 0.999), logger->memory_kib, count_survivors(logger));
}

static void print_targets(void) {
    static const char *const shapes[] = {"no arguments", "three numbers", "with the string"};
    puts("");
    for (size_t ours = IN_EXECUTABLE; ours <= IN_LIBRARY; ours++)
        for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
            const char *name =
                format("%s, %s", shapes[shape], ours == IN_LIBRARY ? "library" : "executable");
            print_at_most(name, ratio(ours, FLOOR, shape), "x the floor",
                          shape == SHAPE_WITH_STRING ? 1.3 : 1.1);
            if (loggers[LTTNG].process && shape != SHAPE_WITH_STRING)
                print_at_least(name, ratio(LTTNG, ours, shape), "x as fast as LTTng", 8);
        }
    print_at_most("three numbers, coarse clock", ratio(COARSE, FLOOR, SHAPE_THREE_NUMBERS),
                  "x the floor", 0.6);
    if (!loggers[QUILL].process)
        return;
    print_at_most("bursts, p50", burst(IN_EXECUTABLE, 0.5) / burst(QUILL, 0.5), "x Quill's", 1);
    print_at_most("bursts, p99", burst(IN_EXECUTABLE, 0.99) / burst(QUILL, 0.99), "x Quill's", 1);
}

int main(void) {
    bench_start();
    start_collector();
    struct process *lttng = start_lttng();
    /* No disk is timed. */
    shell("ln -s /dev/null quill.log");
    for (EACH_LOGGER(logger))
        if (access(path_of(logger), X_OK) == 0 && (logger != &loggers[LTTNG] || lttng)) {
            logger->process = start("%s", path_of(logger));
            /* Pages are first touched here. */
            for (int i = 0; i < 3; i++)
                ask(logger, 'b', SHAPE_WITH_STRING);
        }
    take_turns();
    for (EACH_LOGGER(logger))
        if (logger->process && kill(logger->process->pid, SIGCONT) == 0)
            finish(logger->process);
    shell("rm quill.log");
    printf("%-24s %23s  %23s %7s %9s\n", "", "sustained, ns a call", "bursts of 20, ns a call",
           "memory", "of " LAST_RECORDS ",");
    printf("%-24s %7s %7s %7s  %7s %7s %7s %7s %9s\n", "", "none", "numbers", "+string", "p50",
           "p99", "p99.9", "KiB", "after -9");
    for (EACH_LOGGER(logger))
        print_row(logger);
    print_targets();
    if (lttng)
        end_with(lttng, SIGTERM);
    return EXIT_SUCCESS;
}
