/* The crashes and ends of programs that were built without afterlog. */
#include <signal.h>

#include "tests/support/rig.h"

#define RUN "afterlog run --dir store -- "

static void assert_no_incident(void) {
    assert_string_equal(as_text(incidents()), "[]");
}

TEST(a_crash_has_its_line_and_the_lines_that_stdio_never_wrote) {
    const struct process *process = run(RUN "unmodified segv");
    assert_died_of(process, SIGSEGV);
    assert_lacks(process->out.text, "record 999");
    assert_contains(process->err.text, "record 999");
    assert_contains(process->err.text, "unfinished");
    const json_t *incident = only_incident();
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
    assert_numbered_records(incident, 1000);
}

TEST(the_variable_alone_is_enough_and_buffered_lines_outlast_sigkill) {
    start_collector();
    assert_died_of(run(PRELOADED "unmodified segv"), SIGSEGV);
    assert_exited(run(PRELOADED "unmodified exits 3"), 3);
    struct process *process = await_ready(start(PRELOADED "unmodified waits"));
    shell("afterlog dump %d", process->pid);
    kill(process->pid, SIGKILL);
    await_log("killed");
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 3);
    assert_non_null(frame_in_any_thread(incident_at(list, 1), "wait_for_test"));
    assert_string_equal(message_at(records_of(incident_at(list, 2)), 0), "before the wait");
    assert_int_equal(count_segments(), 0);
}

TEST(a_thread_that_never_printed_can_overflow) {
    static const char *const scenarios[] = {"overflows_a_thread", "overflows_an_iso_thread"};
    for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
        shell("rm -rf store");
        assert_died_of(run(RUN "unmodified %s", scenarios[i]), SIGSEGV);
        const json_t *incident = only_incident();
        assert_true(member_is_set(json_object_get(incident, "fault"), "stack_overflow"));
        assert_non_null(frame_in(faulting_thread(incident), "overflow"));
    }
}

TEST(a_later_handler_runs_and_the_fault_is_still_ours) {
    static const struct {
        const char *scenario;
        int status;
    } cases[] = {{"handles_later", SIGSEGV},
                 {"handles_later exit", W_EXITCODE(1, 0)},
                 {"resets", SIGSEGV},
                 {"handles_in_silent_child exit", 0}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        shell("rm -rf store");
        const struct process *process = run(RUN "unmodified %s", cases[i].scenario);
        assert_status(process, cases[i].status);
        assert_string_equal(process->out.text, i == 0 ? "own handler\n" : "");
        const json_t *incident = only_incident();
        assert_member(incident, "reason", "crash");
        assert_member(json_object_get(incident, "fault"), "code", "SEGV_MAPERR");
        assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
    }
}

TEST(a_handler_may_print_after_a_crash_in_the_allocator_with_error_on) {
    const struct process *process =
        run("AFTERLOG_ERROR_ON='h.*r.*nan' " RUN "unmodified frees_twice");
    assert_died_of(process, SIGABRT);
    assert_string_equal(process->out.text, "own handler\n");
    assert_member(only_incident(), "reason", "crash");
}

TEST(a_program_sees_only_its_own_dispositions) {
    const struct process *plain = run("unmodified shows_dispositions");
    assert_exited(plain, 0);
    assert_string_equal(run(RUN "unmodified shows_dispositions")->out.text, plain->out.text);
}

TEST(fixed_faults_are_no_incident_and_hide_no_real_one) {
    assert_exited(run(RUN "unmodified fixes_faults"), 0);
    assert_no_incident();
    assert_died_of(run(RUN "unmodified fixes_faults and_crashes"), SIGABRT);
    assert_faulted_at(only_incident(), "write_nowhere", "scenario.h", "segv");
}

TEST(a_handled_termination_is_an_incident_only_if_raised_again) {
    assert_exited(end_with(await_ready(start(RUN "unmodified handles_termination exit")), SIGTERM),
                  0);
    assert_no_incident();
    assert_died_of(end_with(await_ready(start(RUN "unmodified handles_termination")), SIGTERM),
                   SIGTERM);
    assert_non_null(frame_in(faulting_thread(only_incident()), "wait_for_test"));
}

TEST(glibcs_last_words_are_recorded_and_the_wrappers_are_not_shown) {
    assert_died_of(run(RUN "unmodified asserts 5"), SIGABRT);
    assert_contains(message_at(records_of(only_incident()), 0),
                    "Assertion `number_argument() == 2 + 2' failed.");
    const char *report = run(RUN "unmodified prints_bad_string")->err.text;
    assert_contains(report, format("in prints_bad_string at %s/tests/programs/unmodified.c:%d",
                                   SOURCE_DIR, marked_line("unmodified.c", "bad-string")));
    assert_lacks(report, "wrap_");
}

TEST(the_command_fails_by_any_exit_code_and_a_helper_does_not) {
    assert_exited(run(RUN "sh -c 'unmodified exits 1; unmodified exits_bare 2; (echo; exit 3); yes "
                          "| head -1; env true'"),
                  0);
    assert_no_incident();
    assert_exited(run(RUN "sh -c 'exec unmodified exits_bare 4'"), 4);
    assert_faulted_at(only_incident(), "exits_bare", "unmodified.c", "bare-exit");
}

TEST(helpers_leave_nothing_in_shared_memory_when_no_collector_runs) {
    skip_unless_root();
    assert_exited(run(PRELOADED "sh -c 'unmodified exits 1; unmodified exits_bare 2; env true'"),
                  0);
    assert_int_equal(count_segments(), 0);
}

TEST(a_helpers_crash_is_what_the_report_is_about) {
    const struct process *process = run(RUN "sh -c 'unmodified segv >/dev/null; exit 7'");
    assert_exited(process, 7);
    assert_contains(process->err.text, "in write_nowhere");
}

TEST(a_helper_that_its_parent_ends_is_no_incident_but_one_that_a_stranger_kills_is) {
    static const int signals[] = {SIGTERM, -SIGTERM, SIGKILL, SIGHUP};
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        assert_exited(run(RUN "unmodified ends_its_child %d", signals[i]), 0);
    assert_no_incident();
    start_collector();
    struct process *parent = await_ready(start("afterlog run -- sh -c 'unmodified waits; true'"));
    shell("kill -KILL $(pgrep -P $(pgrep -x -P %d sh))", parent->pid);
    assert_exited(finish(parent), 0);
    assert_member(only_incident(), "reason", "killed");
}

TEST(a_launcher_that_ends_a_scripts_program_leaves_its_stack) {
    start_collector();
    struct process *script = await_ready(start(PRELOADED "sh -c 'unmodified waits; true'"));
    kill((pid_t)strtol(shell("cat /proc/%d/task/*/children", script->pid), NULL, 10), SIGTERM);
    finish(script);
    assert_non_null(frame_in(faulting_thread(only_incident()), "wait_for_test"));
}

TEST(a_rank_fails_by_its_exit_code_and_a_child_that_inherits_the_rank_does_not) {
    assert_exited(
        run(RUN "sh -c 'PMI_RANK=2 sh -c \"unmodified exits 1; env true; exit 5\"; true'"), 0);
    const json_t *incident = only_incident();
    assert_number(incident, "rank", 2);
    assert_number(incident, "exit_code", 5);
}

TEST(a_linked_program_has_one_recorder_and_one_copy_of_each_line) {
    static const char *const programs[] = {"deaths", "deaths-static"};
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        shell("rm -rf store");
        assert_exited(run(RUN "sh -c '%s fatal; true'", programs[i]), 0);
        const json_t *incident = only_incident();
        assert_faulted_at(incident, "fatal", "deaths.c", "fatal");
        assert_int_equal(json_array_size(records_of(incident)), 1001);
        shell("rm -rf store; " RUN "sh -c '%s exits 1; true'", programs[i]);
        assert_number(only_incident(), "exit_code", 1);
    }
}

TEST(a_child_of_a_raw_clone_leaves_its_parents_records_alone) {
    assert_died_of(run(RUN "unmodified clones"), SIGSEGV);
    const json_t *incident = only_incident();
    assert_int_equal(json_array_size(records_of(incident)), 2);
    assert_number(json_object_get(incident, "losses"), "damaged", 0);
}

TEST(run_says_what_it_cannot_record_and_runs_it_all_the_same) {
    shell("echo 'int main(void) { return 6; }' | cc -static -x c - -o lone");
    const struct process *process = run(RUN "./lone");
    assert_exited(process, 6);
    assert_contains(process->err.text, "it is statically linked");
    assert_lacks(run("afterlog run --no-preload -- env")->out.text, "LD_PRELOAD");
    assert_contains(
        run("ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=libm.so.6 " RUN RUN "env")->out.text,
        "LD_PRELOAD=libm.so.6:" BUILD_DIR "/lib/libafterlog-preload.so:" BUILD_DIR
        "/libexec/afterlog/libafterlog-mpi.so\n");
    skip_unless_root();
    shell("cp $BUILD/programs/unmodified privileged; chown %d privileged; chmod u+s privileged",
          ALICE);
    process = run(RUN "./privileged exits 6");
    assert_exited(process, 6);
    assert_contains(process->err.text, "it is set-id");
}

TEST(a_program_that_looks_for_mpi_finds_none) {
    shell("echo 'int MPI_Init(void) __attribute__((weak)); int main(void) { return MPI_Init || "
          "dlsym(0, \"MPI_Init\") || dlsym(0, \"PMPI_Allreduce\"); }' | "
          "gcc -w -fPIC -include dlfcn.h -x c - -ldl -o probe");
    assert_contains(shell("afterlog run --dir store -- sh -c './probe && echo $LD_PRELOAD'"),
                    "libafterlog-mpi.so");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_crash_has_its_line_and_the_lines_that_stdio_never_wrote),
        RIGGED(the_variable_alone_is_enough_and_buffered_lines_outlast_sigkill),
        RIGGED(a_thread_that_never_printed_can_overflow),
        RIGGED(a_later_handler_runs_and_the_fault_is_still_ours),
        RIGGED(a_handler_may_print_after_a_crash_in_the_allocator_with_error_on),
        RIGGED(a_program_sees_only_its_own_dispositions),
        RIGGED(fixed_faults_are_no_incident_and_hide_no_real_one),
        RIGGED(a_handled_termination_is_an_incident_only_if_raised_again),
        RIGGED(glibcs_last_words_are_recorded_and_the_wrappers_are_not_shown),
        RIGGED(the_command_fails_by_any_exit_code_and_a_helper_does_not),
        RIGGED(helpers_leave_nothing_in_shared_memory_when_no_collector_runs),
        RIGGED(a_helpers_crash_is_what_the_report_is_about),
        RIGGED(a_helper_that_its_parent_ends_is_no_incident_but_one_that_a_stranger_kills_is),
        RIGGED(a_launcher_that_ends_a_scripts_program_leaves_its_stack),
        RIGGED(a_rank_fails_by_its_exit_code_and_a_child_that_inherits_the_rank_does_not),
        RIGGED(a_linked_program_has_one_recorder_and_one_copy_of_each_line),
        RIGGED(a_child_of_a_raw_clone_leaves_its_parents_records_alone),
        RIGGED(run_says_what_it_cannot_record_and_runs_it_all_the_same),
        RIGGED(a_program_that_looks_for_mpi_finds_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
