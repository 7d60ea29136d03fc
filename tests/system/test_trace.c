/* The trace API, and the GPU section of reports. */
#include "tests/support/jobs.h"
#include "tests/support/ranks.h"
#include "tests/support/traced.h"

#define TRACED "AFTERLOG_TRACE=all "
#define SHOW "afterlog show --dir store "

static const char *counts(void) {
    settle();
    return shell(
        "afterlog trace --dir store --csv --no-header --calls --kernels | sed 's/,[^,]*$//'");
}

static const char *types_with(const char *setting) {
    shell("rm -rf store/*/*; AFTERLOG_TRACE='%s' traces steps 1", setting);
    return json_array_size(incidents())
               ? shell(
                     "afterlog trace --dir store --csv --no-header | cut -d, -f1 | sort -u | xargs")
               : "";
}

TEST(totals_are_whole_after_the_ring_has_wrapped_and_after_sigkill) {
    start_collector();
    assert_died_of(run(TRACED "traces steps_then_killed 20000"), SIGKILL);
    assert_true(member_integer(json_object_get(only_incident(), "losses"), "overwritten") > 0);
    assert_string_equal(counts(), "api,blasCreate,1,0\napi,blasGemm,60000,0\n"
                                  "kernel,\"saxpy<float, 4>\",60000,0\n");
}

TEST(a_clean_exit_is_saved_only_with_trace_events) {
    start_collector();
    shell("traces steps 1; " TRACED "deaths exits 0");
    assert_int_equal(json_array_size(incidents()), 0);
    shell(TRACED "traces steps 1; " TRACED "traces steps_then_quits 1");
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 2);
    for (size_t i = 0; i < 2; i++) {
        assert_member(json_array_get(list, i), "reason", "exit");
        assert_number(json_array_get(list, i), "exit_code", 0);
    }
    assert_int_equal(count_segments(), 0);
}

TEST(a_clean_exit_without_a_collector_is_recovered) {
    shell(TRACED "traces steps 2");
    start_collector();
    assert_contains(counts(), "blasGemm,6,");
}

TEST(the_variable_chooses_the_types) {
    start_collector();
    assert_string_equal(types_with("all"), "api copy kernel span\n");
    assert_string_equal(types_with("api"), "api\n");
    assert_string_equal(types_with("kernel"), "copy kernel\n");
    assert_string_equal(types_with(" API, Span\r"), "api span\n");
    assert_string_equal(types_with("all,-api"), "copy kernel span\n");
    assert_string_equal(types_with("all-kernel"), "api span\n");
    assert_string_equal(types_with("-span"), "api copy kernel\n");
    assert_string_equal(types_with("off"), "");
    assert_contains(run("AFTERLOG_TRACE=kernal traces steps 1")->err.text,
                    "ignoring AFTERLOG_TRACE=kernal: expected off, all, or");
    assert_int_equal(json_array_size(incidents()), 0);
}

TEST(events_are_records_whatever_the_level_and_stay_out_of_the_report) {
    start_collector();
    struct process *process =
        await_ready(start(TRACED "AFTERLOG_LEVEL=info traces steps_then_waits 1"));
    const char *followed = shell("afterlog tail -n 100 %d", process->pid);
    finish(process);
    settle();
    const char *stored = shell("afterlog log --dir store");
    static const char *const events[] = {
        "trace.api  enter blasGemm\n", "trace.api  leave blasGemm: result=0 ns=",
        "trace.kernel  launch saxpy<float, 4>: launch=2 device=0 stream=0x1\n",
        ("trace.copy  complete to device: launch=1 device=0 stream=0x1 ns=2000 bytes=8000 "
         "start=1700000000000002000\n"),
        "trace.sync  sync: launch=4 device=0 stream=0x1\n"};
    for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
        assert_contains(stored, events[i]);
        assert_contains(followed, events[i]);
    }
    assert_contains(shell(SHOW), "Last records, 1 of 1\n");
    assert_contains(shell(SHOW), "GPU 0: Model X (0000:3b:00)\n  No launch since the last");
}

TEST(threads_lose_no_count) {
    start_collector();
    shell(TRACED "traces threads");
    assert_string_equal(counts(), "api,shared,200000,0\n");
}

TEST(a_child_of_fork_counts_from_zero) {
    start_collector();
    shell(TRACED "traces forks");
    assert_string_equal(counts(), "api,both,1,0\napi,parent,1,0\n");
    assert_contains(shell("afterlog trace --dir store --csv --calls %s",
                          member_text(json_array_get(incidents(), 0), "id")),
                    "source\napi,both,2,0,");
}

TEST(kernels_are_demangled_and_a_buffer_may_hold_one_name_after_another) {
    start_collector();
    shell("printf '%%s\\n' 'k _Z3addPf' 'k _Z3addPd' 'k _ZN2ns4fillIiEEvPT_' 'k plain' "
          "'k void tile<(mode)1>(int (*)(), int)' 'k copy (peer)' | " TRACED "traces names");
    assert_string_equal(counts(),
                        "kernel,add,2,0\nkernel,copy (peer),1,0\nkernel,ns::fill<int>,1,0\n"
                        "kernel,plain,1,0\nkernel,tile<(mode)1>,1,0\n");
    shell(TRACED "traces long_name");
    assert_int_equal(count_in(counts(), "1234567, "), 199);
}

TEST(names_past_the_limit_are_counted_together) {
    start_collector();
    shell(TRACED "traces too_many_names");
    assert_contains(counts(), "api,[other],3620,0\n");
    assert_int_equal(count_in(counts(), ",1,0\n"), 20000 - 3620);
}

TEST(a_fatal_error_is_one_marker_with_the_launches_that_no_wait_has_cleared) {
    start_collector();
    struct process *process = run(TRACED "traces faults 2");
    assert_exited(process, 3);
    assert_int_equal(count_in(process->err.text, "streamSync failed with 700: illegal address"), 1);
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 2);
    assert_member(json_array_get(list, 0), "reason", "error");
    assert_non_null(frame_in(faulting_thread(incident_at(list, 0)), "faults"));
    for (size_t i = 0; i < 2; i++) {
        const json_t *incident = incident_at(list, i);
        assert_string_equal(launch_names(incident, " "), "other_stream during_wait done ");
        assert_member(json_object_get(incident, "gpu_error"), "meaning", "illegal address");
    }
    const char *report = shell(SHOW);
    assert_contains(report, ": probe returned 500\n  First fatal error, at ");
    assert_contains(report,
                    ": streamSync returned 700, illegal address\n"
                    "  3 launches since the last synchronization; a fault could be from any\n");
    assert_contains(report, " #9 in flight GPU 0 stream 0x2 other_stream\n");
    assert_contains(report, " #12 finished  GPU 0 stream 0x1 done\n");
}

TEST(a_fatal_error_is_a_marker_with_tracing_off_too) {
    start_collector();
    run("traces faults 1");
    assert_int_equal(json_array_size(incidents()), 2);
    assert_contains(shell(SHOW), ": streamSync returned 700, illegal address\n");
    assert_lacks(shell(SHOW), "launch");
}

TEST(many_launches_are_folded_and_those_not_kept_are_counted) {
    start_collector();
    run(TRACED "traces never_synchronizes 1500");
    const char *report = shell(SHOW "%s", member_text(json_array_get(incidents(), 0), "id"));
    assert_contains(report, "1025 launches since the start, and up to 475 not kept; a fault");
    assert_contains(report, " #1 in flight 513 x even, the last #1499\n");
    report = shell(SHOW);
    assert_contains(report, "20 launches since the last synchronization; a fault");
    assert_contains(report, " kernel6\n    ... 13 more, in `afterlog show --all`\n");
    assert_int_equal(count_in(shell(SHOW "--all"), " in flight "), 20);
}

TEST(a_subscriber_hears_its_types_until_it_unsubscribes) {
    start_collector();
    assert_string_equal(shell("traces subscribes"),
                        "a 1 0 first 0 0\na 1 1 first 7 0\nerrno 0\nonce span 0\na 4 2 copy 0 64\n"
                        "0 -2\n8 then -28\n");
    assert_int_equal(json_array_size(incidents()), 0);
    assert_string_equal(shell("traces unsubscribes_during_call"), "stage 2\n");
}

TEST(a_verdict_blames_the_rank_with_the_gpu_error_and_shows_its_launches) {
    start_collector();
    shell(TRACED "%s traces steps 1", as_rank("7", 0, 2, 0));
    assert_member(verdict_of(""), "cause", "none");
    assert_contains(shell("afterlog job --dir store"), "  0: exited with code 0\n");
    run(TRACED "%s traces faults 1", as_rank("7", 0, 2, 1));
    const json_t *verdict = verdict_of("");
    assert_verdict(verdict, "exit", "[1]");
    assert_member(group_of(verdict, 0), "state", "finished");
    assert_contains(member_text(verdict, "summary"), ", after a GPU error: illegal address");
    assert_string_equal(launch_names(json_object_get(verdict, "suspect"), " "),
                        "other_stream during_wait done ");
    assert_contains(shell("afterlog job --dir store"), " during_wait\n");
    assert_contains(shell("afterlog job --dir store --html"), " during_wait");
}

TEST(run_reports_a_failure_and_not_a_traced_process_that_ended_well) {
    struct process *process =
        run(TRACED "afterlog run --dir store -- sh -c 'traces steps 1; exit 4'");
    assert_exited(process, 4);
    assert_contains(process->err.text, "Exited with code 4");
    assert_lacks(process->err.text, "more incident");
    assert_string_equal(run(TRACED "afterlog run --dir store -- traces steps 1")->err.text, "");
}

static const json_t *abort_like_rocm(const char *line) {
    shell("rm -rf store/*/*");
    assert_died_of(run("AFTERLOG_ERROR_ON=GPU " PRELOADED "unmodified aborts_like_rocm '%s'", line),
                   SIGABRT);
    return json_object_get(only_incident(), "gpu_error");
}

TEST(hips_fatal_line_heads_the_report_of_its_abort) {
    start_collector();
    assert_died_of(
        run(PRELOADED
            "unmodified aborts_like_rocm ':0:rocdevice.cpp :2992: 4026031038 us:  Callback: Queue "
            "0x7d "
            "aborting with error : HSA_STATUS_ERROR_EXCEPTION: An operation failed. code: 0x1016'"),
        SIGABRT);
    assert_member(json_object_get(only_incident(), "gpu_error"), "name", "HIP");
    assert_true(starts_with(shell("afterlog show --dir store"),
                            "GPU error in HIP: HSA_STATUS_ERROR_EXCEPTION: An"));
}

TEST(rocms_fault_line_and_its_abort_are_one_incident) {
    start_collector();
    const json_t *error =
        abort_like_rocm("Memory access fault by GPU node-2 (Agent handle: 0x55d0c0) on address "
                        "0x7f3a000(may not be "
                        "exact address). Reason: Page not present or supervisor privilege.");
    assert_member(error, "address", "0x7f3a000");
    assert_number(error, "node", 2);
    assert_contains(
        shell(SHOW),
        "GPU memory access fault at 0x7f3a000: Page not present or supervisor privilege\n");
    error = abort_like_rocm(
        "Memory access fault by GPU node-8 (Agent handle: 0x1) on address (nil). Reason: Unknown.");
    assert_member(error, "address", "0x0");
    error = abort_like_rocm("HW Exception by GPU node-3 (Agent handle: 0x55d0c0) reason :ECC");
    assert_member(error, "meaning", "ECC");
    assert_false(member_is_set(error, "address"));
    assert_contains(shell(SHOW), "points at the hardware");
}

TEST(a_marker_that_is_saved_late_claims_only_what_is_left_of_its_moment) {
    shell(TRACED "traces goes_on_after_error 5; " TRACED "traces goes_on_after_error 2000");
    start_collector();
    const json_t *list = incidents();
    assert_contains(shell(SHOW "%s", member_text(json_array_get(list, 0), "id")),
                    "  1 launch since the last synchronization\n");
    assert_contains(shell(SHOW "%s", member_text(json_array_get(list, 2), "id")),
                    "  Later launches have overwritten any that were in flight\n");
    shell(TRACED "traces forgets_a_stream 300");
    settle();
    assert_contains(shell(SHOW),
                    "  1 launch since the last synchronization, and up to 1 not kept\n");
    assert_contains(shell(SHOW), " #1 in flight forgotten\n");
    shell(TRACED "traces waits_for_a_straggler 300");
    settle();
    assert_contains(shell(SHOW), "  No launch since the last synchronization\n");
}

TEST(a_verdict_tells_what_the_gpus_of_the_other_ranks_were_doing) {
    start_collector();
    await_ready(start(TRACED "%s traces hangs_after_error 0", as_rank("7", 0, 3, 0)));
    await_ready(start(TRACED "%s traces hangs_after_error 1", as_rank("7", 0, 3, 1)));
    run("%s deaths aborts", as_rank("7", 0, 3, 2));
    assert_verdict(verdict_of(""), "crash", "[2]");
    const char *report = shell("afterlog job --dir store");
    assert_contains(report, "\n    oldest launch in flight in rank 0: allReduce\n");
    assert_contains(
        report, "Note: rank 1 had a fatal GPU error, which may be the cause: illegal address\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(totals_are_whole_after_the_ring_has_wrapped_and_after_sigkill),
        RIGGED(a_clean_exit_is_saved_only_with_trace_events),
        RIGGED(a_clean_exit_without_a_collector_is_recovered),
        RIGGED(the_variable_chooses_the_types),
        RIGGED(events_are_records_whatever_the_level_and_stay_out_of_the_report),
        RIGGED(threads_lose_no_count),
        RIGGED(a_child_of_fork_counts_from_zero),
        RIGGED(kernels_are_demangled_and_a_buffer_may_hold_one_name_after_another),
        RIGGED(names_past_the_limit_are_counted_together),
        RIGGED(a_fatal_error_is_one_marker_with_the_launches_that_no_wait_has_cleared),
        RIGGED(a_fatal_error_is_a_marker_with_tracing_off_too),
        RIGGED(many_launches_are_folded_and_those_not_kept_are_counted),
        RIGGED(a_subscriber_hears_its_types_until_it_unsubscribes),
        RIGGED(a_verdict_blames_the_rank_with_the_gpu_error_and_shows_its_launches),
        RIGGED(run_reports_a_failure_and_not_a_traced_process_that_ended_well),
        RIGGED(hips_fatal_line_heads_the_report_of_its_abort),
        RIGGED(rocms_fault_line_and_its_abort_are_one_incident),
        RIGGED(a_marker_that_is_saved_late_claims_only_what_is_left_of_its_moment),
        RIGGED(a_verdict_tells_what_the_gpus_of_the_other_ranks_were_doing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
