/* What the collector and the command cost on a node with many clients and a full store. */
#include <fcntl.h>
#include <signal.h>

#include "shm/format/names.h"
#include "tests/bench/figures.h"

#define CLIENTS 1000
#define IDLE_SECONDS 10
#define INCIDENTS 10000
#define READ_ROUNDS 11
#define STORE_ROUNDS 101
#define CRASH "$BUILD/examples/demo"

static long number_from(const char *text) {
    return strtol(text, NULL, 10);
}

/* In user and kernel mode, with the children that it has waited for. */
static long cpu_ticks(const struct process *process) {
    return number_from(shell("sed 's/.*) //' /proc/%d/stat | awk '{ print $12 + $13 + $14 + $15 }'",
                             process->pid));
}

/* Its store is the folder `name`. */
static struct process *start_node(const char *name) {
    shell("printf '[collector]\\nsocket = %s/%s.sock\\n[store]\\ndir = %s/%s\\n"
          "[retention]\\nmax_incidents = %d\\nkeep_free = none\\n' >%s.ini",
          rig.folder, name, rig.folder, name, INCIDENTS, name);
    struct process *collector = start("afterlog-collectord --config %s.ini", name);
    fcntl(collector->err.fd, F_SETPIPE_SZ, 1 << 20);
    await_text(collector, &collector->err, "listening on");
    return collector;
}

static void measure_idle_collector(void) {
    start_collector();
    struct process *clients =
        start("sh -c 'exec 3<&0; for i in $(seq %d); do deaths waits <&3 & done; wait'", CLIENTS);
    await_text(clients, &clients->out, shell("yes ready | head -n %d", CLIENTS));
    settle();
    long served = number_from(shell("ls -l /proc/%d/fd | grep -c '[/:]" SEGMENT_NAME_PREFIX
                                    "[0-9a-f]*-[0-9a-f]'",
                                    rig.collector->pid));
    if (served != CLIENTS)
        fail_msg("the collector holds %ld segments, not %d", served, CLIENTS);
    long ticks = cpu_ticks(rig.collector);
    long wakeups = status_number(rig.collector, "voluntary_ctxt_switches");
    sleep(IDLE_SECONDS);
    ticks = cpu_ticks(rig.collector) - ticks;
    wakeups = status_number(rig.collector, "voluntary_ctxt_switches") - wakeups;
    double resident = (double)status_number(rig.collector, "VmRSS") / 1024;
    printf("An idle collector with %d clients, over %d s\n", CLIENTS, IDLE_SECONDS);
    printf("  %-24s %8ld ticks of %ld ms, %ld wake-ups; target 0, %s\n", "CPU", ticks,
           1000 / sysconf(_SC_CLK_TCK), wakeups, met_if(ticks == 0));
    printf("  %-24s %8.1f MiB, of which %.1f are private; target 32, %s\n", "resident memory",
           resident, (double)status_number(rig.collector, "RssAnon") / 1024, met_if(resident < 32));
    finish(clients);
    end_with(rig.collector, SIGTERM);
}

/* With copies of a real incident, each with its own id, time and run. */
static void fill_store(const char *store) {
    run("afterlog run --quiet --dir model -- " CRASH);
    __attribute__((cleanup(model_done))) struct model model = model_read("model");
    for (int i = 0; i < INCIDENTS; i++) {
        json_object_set_new(model.summary, "run", json_sprintf("%d", i));
        json_object_set_new(model.summary, "time",
                            json_time(clock_ns(CLOCK_REALTIME) - (INCIDENTS - i) * NS_PER_SECOND));
        model_write_copy(&model, store, (uint32_t)i);
    }
    shell("sync --file-system %s", store);
}

static void expect_incidents(const char *store, long expected) {
    long count = number_from(shell("afterlog list --json --dir %s | wc -l", store));
    if (count != expected)
        fail_msg("the %s store holds %ld incidents, not %ld", store, count, expected);
}

/* After a command that fails, `run` looks through the store for its incidents. */
static void measure_readers(const char *store) {
    static const char *const verbs[] = {"list", "list --json", "show", "log", "run false"};
    struct process *collector = start_node(store);
    expect_incidents(store, INCIDENTS);
    double seconds[ARRAY_SIZE(verbs)][READ_ROUNDS];
    for (size_t round = 0; round < READ_ROUNDS; round++)
        for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
            int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
            if (strcmp(verbs[i], "run false") == 0)
                assert_exited(run("AFTERLOG_SOCKET=%s/%s.sock afterlog run --no-preload false",
                                  rig.folder, store),
                              1);
            else
                shell("afterlog %s --dir %s >/dev/null", verbs[i], store);
            seconds[i][round] = seconds_since(start_ns);
        }
    end_with(collector, SIGTERM);
    printf("\nReading a store of %d incidents, median of %d runs\n", INCIDENTS, READ_ROUNDS);
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        double typical = median(seconds[i], READ_ROUNDS);
        printf("  afterlog %-15s %8.3f s; target 0.5, %s\n", verbs[i], typical,
               met_if(typical < 0.5));
    }
}

/* From the start of a program that crashes until its incident is durable. */
static double time_incident(const char *store) {
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    assert_died_of(
        run("AFTERLOG_SOCKET=%s/%s.sock afterlog run --quiet -- " CRASH, rig.folder, store),
        SIGSEGV);
    return seconds_since(start_ns);
}

static void measure_storing(const char *empty_store, const char *full_store) {
    struct {
        const char *store;
        struct process *collector;
        long ticks;
        double seconds[STORE_ROUNDS];
    } nodes[] = {{.store = empty_store}, {.store = full_store}};
    for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
        nodes[i].collector = start_node(nodes[i].store);
        time_incident(nodes[i].store); /* the collector's start is not what is measured */
    }
    for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
        nodes[i].ticks = -cpu_ticks(nodes[i].collector);
    /* They take turns, so that each ratio is between neighbours in time. */
    double ratios[STORE_ROUNDS];
    for (size_t round = 0; round < STORE_ROUNDS; round++) {
        for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
            nodes[i].seconds[round] = time_incident(nodes[i].store);
        ratios[round] = nodes[1].seconds[round] / nodes[0].seconds[round];
    }
    /* Every incident was stored, and in the full store each evicted one. */
    expect_incidents(empty_store, STORE_ROUNDS + 1);
    expect_incidents(full_store, INCIDENTS);
    char oldest[INCIDENT_ID_SIZE];
    incident_id(oldest, 0, STORE_ROUNDS + 1);
    assert_contains(shell("afterlog list --no-legend --dir %s | sed -n 1p", full_store), oldest);

    double cpu_ms[ARRAY_SIZE(nodes)];
    for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
        nodes[i].ticks += cpu_ticks(nodes[i].collector);
        cpu_ms[i] = 1000.0 * (double)nodes[i].ticks / (double)sysconf(_SC_CLK_TCK) / STORE_ROUNDS;
        end_with(nodes[i].collector, SIGTERM);
    }
    printf("\nStoring one incident, over %d rounds %8s %8s %8s\n", STORE_ROUNDS, "empty", "full",
           "ratio");
    printf("  %-35s %8.1f %8.1f %8.2f\n", "ms until it is durable, median",
           1000 * median(nodes[0].seconds, STORE_ROUNDS),
           1000 * median(nodes[1].seconds, STORE_ROUNDS), median(ratios, STORE_ROUNDS));
    printf("  %-35s %8.1f %8.1f %8.2f\n", "ms of CPU with the workers, mean", cpu_ms[0], cpu_ms[1],
           cpu_ms[1] / cpu_ms[0]);
}

int main(void) {
    bench_start();
    measure_idle_collector();
    fill_store("full");
    measure_readers("full");
    measure_storing("empty", "full");
    return EXIT_SUCCESS;
}
