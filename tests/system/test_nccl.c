/* The NCCL plugin, against a double of NCCL. */
#include <signal.h>

#include "tests/support/nccl_jobs.h"

#define VERSION_4 ON_NCCL_DOUBLE "DOUBLE_VERSION=4 "
#define WITH_KERNELS "AFTERLOG_NCCL_KERNELS=on "

static const json_t *nccl_state_of(int rank) {
    const json_t *list = json_lines(shell("afterlog list --dir store --json rank=%d", rank));
    return json_object_get(incident_at(list, json_array_size(list) - 1), "nccl");
}

TEST(a_healthy_job_leaves_nothing) {
    struct process *ranks[NCCL_RANKS];
    start_nccl_job(ranks, ON_NCCL_DOUBLE WITH_KERNELS, "trains");
    for (int rank = 0; rank < NCCL_RANKS; rank++) {
        assert_exited(finish(ranks[rank]), 0);
        assert_string_equal(ranks[rank]->err.text, "");
    }
    assert_string_equal(as_text(incidents()), "[]");
}

TEST(a_stuck_rank_is_named_by_the_counts_of_queued_calls) {
    assert_stuck_nccl_rank_is_named(ON_NCCL_DOUBLE);
    assert_member(json_object_get(nccl_state_of(0), "call"), "state", "queued");
    assert_stuck_nccl_rank_is_named(VERSION_4);
}

TEST(kernels_show_when_a_call_started_and_finished_on_the_gpu) {
    static const char *const versions[] = {ON_NCCL_DOUBLE, VERSION_4};
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
        assert_stuck_nccl_rank_is_named(format("%s" WITH_KERNELS, versions[i]));
        const json_t *running = json_object_get(nccl_state_of(0), "call");
        const json_t *finished = json_object_get(nccl_state_of(1), "call");
        assert_member(running, "state", "running");
        assert_number(running, "sequence", 7);
        assert_member(finished, "state", "finished");
        assert_true(strcmp(member_text(finished, "time"), member_text(finished, "started")) <= 0);
        assert_true(strcmp(member_text(finished, "started"), member_text(finished, "finished")) <
                    0);
    }
}

TEST(a_skipped_collective_is_a_mismatch) {
    assert_skipped_nccl_collective_is_named(ON_NCCL_DOUBLE);
}

TEST(a_killed_rank_keeps_its_calls) {
    assert_killed_nccl_rank_is_named(ON_NCCL_DOUBLE);
}

TEST(a_pipeline_is_followed_by_the_counts_of_its_messages) {
    struct process *ranks[NCCL_RANKS];
    start_nccl_job(ranks, ON_NCCL_DOUBLE, "pipes");
    assert_verdict(dump_until(await_stuck_pid(ranks[1]), " in a receive from rank 1 "), "request",
                   "[1]");
}

TEST(the_watch_saves_a_job_whose_queued_calls_have_ceased) {
    struct process *ranks[NCCL_RANKS];
    start_nccl_job(ranks, ON_NCCL_DOUBLE "AFTERLOG_HANG_TIMEOUT=2s", "trains stuck");
    await_incidents("", NCCL_RANKS);
    assert_verdict(verdict_of(""), "hang", "[1]");
}

TEST(replays_that_only_some_ranks_hear_of_blame_nobody) {
    static const char *const versions[] = {ON_NCCL_DOUBLE, VERSION_4};
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
        struct process *ranks[NCCL_RANKS];
        start_nccl_job(ranks,
                       format("%s DOUBLE_REPLAYS=1 AFTERLOG_HANG_TIMEOUT=1500ms", versions[i]),
                       "trains rests");
        await_incidents("", NCCL_RANKS);
        assert_string_equal(member_json(verdict_of(""), "suspects"), "[]");
        for (int rank = 0; rank < NCCL_RANKS; rank++)
            end_with(ranks[rank], SIGTERM);
        settle();
    }
}

static const char *plugin_under(const char *variables, const char *options) {
    return shell("env " ON_NCCL_DOUBLE
                 "DOUBLE_NAMES_PLUGIN=1 %s afterlog run --dir store %s -- nccl_ranks trains",
                 variables, options);
}

TEST(a_sites_own_profiler_keeps_its_place) {
    static const char site[] = "plugin site, version 4\n";
    assert_string_equal(plugin_under("", ""), "plugin afterlog, version 5\n");
    assert_string_equal(plugin_under("", "--no-collectives"), "");
    assert_string_equal(plugin_under("NCCL_PROFILER_PLUGIN=none", ""), "");
    assert_string_equal(
        plugin_under("NCCL_PROFILER_PLUGIN=$BUILD/programs/nccl/site/libnccl-profiler.so", ""),
        site);
    assert_string_equal(
        plugin_under("LD_LIBRARY_PATH=$BUILD/programs/nccl:$BUILD/programs/nccl/site", ""), site);
    /* As a network plugin that is a profiler too. */
    shell("cp $BUILD/programs/nccl/site/libnccl-profiler.so libnet.so");
    assert_string_equal(plugin_under("", "sh -c 'LD_PRELOAD=$LD_PRELOAD:./libnet.so \"$@\"'"),
                        site);
    shell("echo NCCL_PROFILER_PLUGIN=mine >.nccl.conf");
    assert_string_equal(shell("afterlog run --dir store -- sh -c 'echo $NCCL_PROFILER_PLUGIN'"),
                        "\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_healthy_job_leaves_nothing),
        RIGGED(a_stuck_rank_is_named_by_the_counts_of_queued_calls),
        RIGGED(kernels_show_when_a_call_started_and_finished_on_the_gpu),
        RIGGED(a_skipped_collective_is_a_mismatch),
        RIGGED(a_killed_rank_keeps_its_calls),
        RIGGED(a_pipeline_is_followed_by_the_counts_of_its_messages),
        RIGGED(the_watch_saves_a_job_whose_queued_calls_have_ceased),
        RIGGED(replays_that_only_some_ranks_hear_of_blame_nobody),
        RIGGED(a_sites_own_profiler_keeps_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
