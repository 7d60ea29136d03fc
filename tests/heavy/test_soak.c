/* Kills clients and the collector at random. $SOAK_DEATHS and $SOAK_SEED change the run. */
#include <signal.h>

#include "collectord/store/catalog.h"
#include "collectord/store/log_reader.h"
#include "tests/support/rig.h"

#define BATCH 8
/* The collector may fall this far behind; a longer outage is test_outages' subject. */
#define BATCHES_BETWEEN_SETTLING 6
/* For the longest queue of clients so far, and for each incident in the index of the store. */
#define MEMORY_SLACK_KB 320
#define INDEX_BYTES_PER_INCIDENT 512

static const struct fate {
    const char *command;
    const char *reason; /* NULL: no incident */
    const char *function;
    int signal; /* to send it */
} fates[] = {
    {"deaths segv", "crash", "write_nowhere", 0},
    {"deaths threads segv", "crash", "write_nowhere", 0},
    {"deaths fatal", "crash", "fatal", 0},
    {"deaths exits 3", "exit", "exits", 0},
    {"deaths exits 0", NULL, NULL, 0},
    {"logging error_then_flood", "error", "error_then_flood", 0},
    {"deaths waits", "terminated", "wait_for_test", SIGTERM},
    {"deaths logs_forever", "killed", NULL, SIGKILL},
};

struct soak {
    uint64_t seed;
    size_t deaths;
    uint8_t *fate_by_rank;
    size_t started;
    size_t collector_kills;
    size_t unknown;
};

static size_t from_environment(const char *name, size_t fallback) {
    const char *text = getenv(name);
    return text && *text ? strtoul(text, NULL, 10) : fallback;
}

/* The pause is the random moment, not a wait for anything. */
static void maybe_kill_collector(struct soak *soak) {
    if (random_below(&soak->seed, 2 * BATCH) || rig.collector->reaped)
        return;
    usleep((useconds_t)random_below(&soak->seed, 30000));
    end_with(rig.collector, SIGKILL);
    soak->collector_kills++;
    if (random_below(&soak->seed, 2))
        start_collector();
}

static void run_batch(struct soak *soak, bool kills_collector) {
    struct process *clients[BATCH];
    size_t first = soak->started;
    for (size_t i = 0; i < BATCH; i++, soak->started++) {
        soak->fate_by_rank[first + i] = (uint8_t)random_below(&soak->seed, ARRAY_SIZE(fates));
        clients[i] =
            start("AFTERLOG_RANK=%zu %s", first + i, fates[soak->fate_by_rank[first + i]].command);
    }
    for (size_t i = 0; i < BATCH; i++) {
        if (kills_collector)
            maybe_kill_collector(soak);
        int signal = fates[soak->fate_by_rank[first + i]].signal;
        if (signal)
            end_with(await_ready(clients[i]), signal);
        finish(clients[i]);
    }
    if (rig.collector->reaped)
        start_collector();
    if (first / BATCH % BATCHES_BETWEEN_SETTLING == 0)
        assert_int_equal(settle(), 0);
}

static void check_log(const struct incident *incident) {
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    long long next = (long long)incident->summary->losses.overwritten;
    for (struct log_record record; log_reader_next(reader, &record);) {
        char expected[32];
        snprintf(expected, sizeof expected, "record %lld", next);
        if (strncmp(record.fields[LOG_MESSAGE], "record", strlen("record")) != 0)
            continue;
        assert_string_equal(record.fields[LOG_MESSAGE], expected);
        next++;
    }
    assert_null(log_reader_problem(reader));
    log_reader_free(reader);
    assert_true(next >= 1000);
    assert_int_equal(incident->summary->losses.damaged, 0);
}

static void check_incident(struct soak *soak, const struct incident *incident,
                           const struct fate *fate) {
    const char *reason = summary_reason_name(incident->summary);
    assert_non_null(fate->reason);
    /* Nobody can know of a SIGKILL that came while no collector ran. */
    if (fate->signal == SIGKILL && strcmp(reason, "unknown") == 0)
        soak->unknown++;
    else
        assert_string_equal(reason, fate->reason);
    check_log(incident);
    auto_free char *problem = NULL;
    auto_stacks struct stacks *stacks = incident_read_stacks(incident, &problem);
    assert_non_null(stacks);
    json_auto_t *json = stacks_to_json(stacks);
    if (fate->function)
        assert_non_null(frame_in(faulting_thread(json), fate->function));
}

static size_t check_store(struct soak *soak) {
    struct catalog catalog = {0};
    catalog_add(&catalog, "under-fire");
    catalog_add(&catalog, "store");
    catalog_load(&catalog);
    auto_free uint8_t *seen = xcalloc(soak->started, 1);
    for (size_t i = 0; i < catalog.count; i++) {
        assert_non_null(catalog.incidents[i].summary);
        size_t rank = (size_t)catalog.incidents[i].summary->rank.value;
        assert_in_range(rank, 0, soak->started - 1);
        seen[rank]++;
        check_incident(soak, &catalog.incidents[i], &fates[soak->fate_by_rank[rank]]);
    }
    for (size_t rank = 0; rank < soak->started; rank++)
        if (seen[rank] != (fates[soak->fate_by_rank[rank]].reason != NULL))
            fail_msg("client %zu, `%s`, has %d incidents", rank,
                     fates[soak->fate_by_rank[rank]].command, seen[rank]);
    size_t count = catalog.count;
    catalog_done(&catalog);
    return count;
}

struct footprint {
    long kilobytes;
    long descriptors;
};

static struct footprint collector_footprint(void) {
    assert_int_equal(settle(), 0);
    /* The connection that asked may or may not be closed yet, so sockets are counted apart. */
    assert_in_range(
        strtol(shell("ls -l /proc/%d/fd | grep -c socket:", rig.collector->pid), NULL, 10), 1, 3);
    return (struct footprint){
        strtol(shell("sed -n 's/^RssAnon://p' /proc/%d/status", rig.collector->pid), NULL, 10),
        strtol(shell("ls -l /proc/%d/fd | grep -e '->' | grep -vc socket:", rig.collector->pid),
               NULL, 10)};
}

TEST(no_incident_is_lost_doubled_or_torn) {
    struct soak soak = {.seed = from_environment("SOAK_SEED", 20261225),
                        .deaths = from_environment("SOAK_DEATHS", 2000)};
    auto_free uint8_t *fate_by_rank = soak.fate_by_rank = xmalloc(2 * soak.deaths + 100);
    start_collector();
    while (soak.started < soak.deaths)
        run_batch(&soak, true);
    size_t under_fire = soak.started;

    /* Memory can only be seen to grow in a collector that is left to live. It gets an empty store,
     * since its index of a large one grows by doubling, and that would hide a leak or seem one. */
    assert_int_equal(settle(), 0);
    end_with(rig.collector, SIGTERM);
    shell("mv store under-fire");
    start_collector();
    for (int i = 0; i < BATCHES_BETWEEN_SETTLING; i++)
        run_batch(&soak, false);
    struct footprint before = collector_footprint();
    size_t calm_from = soak.started;
    while (soak.started < calm_from + soak.deaths / 4)
        run_batch(&soak, false);
    struct footprint after = collector_footprint();

    size_t stored = check_store(&soak);
    assert_int_equal(count_segments(), 0);
    assert_string_equal(shell("find store under-fire -path '*/.partial/*'"), "");
    assert_int_equal(after.descriptors, before.descriptors);
    assert_in_range(after.kilobytes, 0,
                    before.kilobytes + MEMORY_SLACK_KB +
                        (soak.started - calm_from) * INDEX_BYTES_PER_INCIDENT / 1024);
    print_message("result: %zu client deaths among %zu kills of the collector, then %zu more\n"
                  "result: %zu incidents, %zu of them SIGKILLs of unknown cause; none lost, "
                  "doubled or torn; no segment left\n"
                  "result: over the last %zu deaths the collector went from %ld to %ld KiB, and "
                  "from %ld to %ld descriptors\n",
                  under_fire, soak.collector_kills, soak.started - under_fire, stored, soak.unknown,
                  soak.started - calm_from, before.kilobytes, after.kilobytes, before.descriptors,
                  after.descriptors);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(no_incident_is_lost_doubled_or_torn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
