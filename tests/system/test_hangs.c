/* AFTERLOG_HANG_TIMEOUT. */
#include <signal.h>

#include "shm/base/clock.h"
#include "tests/support/jobs.h"
#include "tests/support/ranks.h"

static const char *in_job(int rank) {
    return as_rank("7", 0, 4, rank);
}

TEST(a_job_is_silent_only_if_all_its_ranks_are) {
    start_collector();
    struct process *busy =
        await_ready(start("%s AFTERLOG_HANG_TIMEOUT=1s deaths logs_forever", in_job(0)));
    await_waiting(start("%s AFTERLOG_HANG_TIMEOUT=1s deaths waits", in_job(1)));
    await_waiting(start("%s deaths waits", in_job(2)));
    /* By the time that this one is found, the job's watch would have fired. */
    await_waiting(start("AFTERLOG_HANG_TIMEOUT=1.7 deaths waits"));
    await_log("it recorded nothing for 1700ms");
    assert_string_equal(reasons_by_rank(), "null:hang ");

    suspend(busy);
    await_log("the job's ranks on this node recorded nothing for 1s");
    await_waiting(start("AFTERLOG_HANG_TIMEOUT=1.8 deaths waits"));
    await_log("it recorded nothing for 1800ms");
    assert_string_equal(reasons_by_rank(), "0:hang 1:hang 2:hang null:hang null:hang ");
}

TEST(a_hang_that_is_outlived_becomes_a_stall_and_the_next_is_saved_too) {
    start_collector();
    struct process *process = await_ready(start("AFTERLOG_HANG_TIMEOUT=500ms deaths logs_forever"));
    suspend(process);
    await_incidents("reason=hang", 1);
    kill(process->pid, SIGCONT);
    await_incidents("reason=stall", 1);
    assert_contains(shell("afterlog show --dir store"),
                    "Saved for a stall, which the job outlived");
    suspend(process);
    await_incidents("reason=hang", 1);
}

TEST(a_program_that_ends_well_has_outlived_its_hang) {
    struct process *process =
        await_ready(start("AFTERLOG_HANG_TIMEOUT=300ms afterlog run --dir store -- deaths waits"));
    await_incidents("reason=hang", 1);
    assert_exited(finish(process), 0);
    assert_string_equal(process->err.text, "");
    assert_true(member_is_set(only_incident(), "outlived"));
}

TEST(a_stall_is_removed_before_an_older_failure) {
    start_collector();
    run("deaths exits 3");
    struct process *process = await_ready(start("AFTERLOG_HANG_TIMEOUT=300ms deaths waits"));
    await_incidents("reason=hang", 1);
    finish(process);
    await_incidents("reason=stall", 1);
    reload_collector_with("[retention]\nmax_incidents = 1");
    assert_member(only_incident(), "reason", "exit");
}

TEST(a_rank_that_launches_busy_ranks_is_not_hung) {
    start_collector();
    await_ready(start("%s AFTERLOG_HANG_TIMEOUT=2s afterlog run -- sh -c 'TORCHELASTIC_RUN_ID=x "
                      "RANK=0 WORLD_SIZE=2 deaths logs_forever; true'",
                      in_job(0)));
    await_waiting(start("AFTERLOG_HANG_TIMEOUT=2.5s deaths waits"));
    await_log("recorded nothing");
    assert_member(only_incident(), "command", "deaths waits");
}

TEST(a_launchers_silence_begins_with_the_end_of_its_ranks) {
    start_collector();
    struct process *launcher =
        await_ready(start("AFTERLOG_HANG_TIMEOUT=2s afterlog run -- sh -c '%s "
                          "AFTERLOG_HANG_TIMEOUT=1h deaths waits; read -r line'",
                          in_job(0)));
    /* By the time that this one is found, part of the launcher's timeout has passed. */
    await_waiting(start("AFTERLOG_HANG_TIMEOUT=500ms deaths waits"));
    await_log("recorded nothing for 500ms");
    int64_t ended_ns = clock_ns(CLOCK_MONOTONIC);
    proceed(launcher);
    await_log("it recorded nothing for 2s");
    assert_true(clock_ns(CLOCK_MONOTONIC) - ended_ns >= 2 * NS_PER_SECOND);
}

TEST(a_script_that_waits_for_a_busy_program_is_not_hung) {
    start_collector();
    await_ready(
        start("AFTERLOG_HANG_TIMEOUT=2s afterlog run -- sh -c 'deaths logs_forever; true'"));
    await_waiting(start("AFTERLOG_HANG_TIMEOUT=2.5s deaths waits"));
    await_log("recorded nothing");
    assert_member(only_incident(), "command", "deaths waits");
}

TEST(a_timeout_that_is_no_time_is_refused_by_name) {
    static const char *const bad[] = {"soon", "-1", "5x", "1ms", "1e9h", "nan"};
    static const char *const good[] = {"90", "'90 s'", "1.5MIN", "2h", "0", "off", "''"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_contains(run("AFTERLOG_HANG_TIMEOUT=%s deaths exits 0", bad[i])->err.text,
                        "ignoring AFTERLOG_HANG_TIMEOUT=");
    for (size_t i = 0; i < ARRAY_SIZE(good); i++)
        assert_string_equal(run("AFTERLOG_HANG_TIMEOUT=%s deaths exits 0", good[i])->err.text, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_job_is_silent_only_if_all_its_ranks_are),
        RIGGED(a_hang_that_is_outlived_becomes_a_stall_and_the_next_is_saved_too),
        RIGGED(a_program_that_ends_well_has_outlived_its_hang),
        RIGGED(a_stall_is_removed_before_an_older_failure),
        RIGGED(a_rank_that_launches_busy_ranks_is_not_hung),
        RIGGED(a_launchers_silence_begins_with_the_end_of_its_ranks),
        RIGGED(a_script_that_waits_for_a_busy_program_is_not_hung),
        RIGGED(a_timeout_that_is_no_time_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
