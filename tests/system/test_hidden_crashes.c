/* Crashes that a handler of ours could miss, and stacks that could stop short. */
#include <signal.h>

#include "shm/base/machine.h"
#include "tests/support/findings.h"

TEST(a_crash_in_a_constructor_that_runs_before_ours) {
    start_collector();
    shell("gcc -g -D_GNU_SOURCE -I$SOURCE/libclient/include $SOURCE/tests/programs/troubles.c "
          "-Wl,--no-as-needed " PLUGIN " -o linked");
    assert_died_of(run("PLUGIN_CRASHES=1 " PRELOADED "./linked waits"), SIGSEGV);
    assert_faulted_at(only_incident(), "decode_row", "plugin.c", "row");
    assert_non_null(frame_in(faulting_thread(only_incident()), "start_plugin"));
}

TEST(an_overrun_that_reaches_the_top_of_the_stack_has_its_line) {
    start_collector();
    assert_died_of(run(TROUBLES "overruns_stack"), SIGSEGV);
    assert_faulted_at(only_incident(), "overruns_stack", "troubles.c", "overrun");
}

TEST(a_crash_under_a_handler_that_never_returns) {
    static const int endings[] = {SIGTERM, SIGKILL};
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        struct process *process = await_waiting(start(TROUBLES "handler_waits"));
        assert_died_of(end_with(process, endings[i]), endings[i]);
        const json_t *incident = newest_incident(i + 1);
        assert_contains(shell("afterlog show --dir store"), "SIGSEGV");
        assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
        if (endings[i] == SIGTERM)
            assert_found("handler: the program's own handler of SIGSEGV never returned");
    }
}

TEST(an_abort_whose_handler_returns_is_saved_as_one_without_a_handler) {
    start_collector();
    assert_exited(run(TROUBLES "survives_raise"), 0);
    assert_died_of(run(TROUBLES "handler_returns"), SIGABRT);
    const json_t *incident = only_incident();
    assert_contains(member_text(incident, "dying_message"), "Assertion `returned == 7' failed");
    assert_int_equal(json_array_size(json_object_get(incident, "threads")), 2);
}

TEST(a_blocked_fault_gives_the_true_reason_for_its_lack_of_a_stack) {
    start_collector();
    struct process *process = await_ready(start(TROUBLES "blocks_signals"));
    settle();
    assert_died_of(finish(process), SIGSEGV);
    skip_unless(member_is_set(last_incident(), "signal"),
                "this kernel does not tell how a process ended");
    assert_found("blocked_signal: there is no stack, since SIGSEGV never reached a handler: the "
                 "thread had it blocked");
}

TEST(a_child_with_another_preload_is_still_recorded) {
    run(RUN "sh -c 'LD_PRELOAD=" PLUGIN " troubles null_pointer; true'");
    run(RUN "troubles spawns_with_other_preload " PLUGIN);
    assert_int_equal(count_in(shell("afterlog list --dir store"), "SIGSEGV"), 2);
    const char *preloads = shell(RUN "env LD_PRELOAD=" PLUGIN " printenv LD_PRELOAD");
    assert_true(starts_with(preloads, BUILD_DIR "/programs/plugin.so:"));
}

TEST(a_script_can_do_without_our_preload) {
    assert_string_equal(
        shell(RUN "env AFTERLOG_KEEP_PRELOAD=off LD_PRELOAD=" PLUGIN " printenv LD_PRELOAD"),
        BUILD_DIR "/programs/plugin.so\n");
    assert_string_equal(shell(RUN "env LD_PRELOAD= printenv LD_PRELOAD"), "\n");
}

TEST(a_stack_goes_through_a_library_that_has_no_file) {
    static const char *const scenarios[] = {"unlinked_library", "memfd_library"};
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
        shell("cp " PLUGIN " .");
        assert_died_of(run(TROUBLES "%s ./plugin.so", scenarios[i]), SIGSEGV);
        const json_t *incident = newest_incident(i + 1);
        assert_non_null(frame_in(faulting_thread(incident), "decode_row"));
        assert_non_null(frame_in(faulting_thread(incident), "decode"));
        assert_faulted_at(incident, "crash_in", "troubles.c", "decode");
        assert_found_nothing();
    }
}

TEST(the_callers_of_generated_code_are_marked_as_guesses) {
    skip_unless(MACHINE == EM_X86_64, "stacks are scanned only on x86-64");
    start_collector();
    assert_died_of(run(TROUBLES "generated_code"), SIGSEGV);
    assert_found("generated_code: the fault is in code that was generated at run time");
    assert_faulted_at(last_incident(), "generated_code", "troubles.c", "generated");
    assert_true(member_is_set(frame_in(faulting_thread(last_incident()), "main"), "guessed"));
    assert_contains(shell("afterlog show --dir store"), " (a guess)\n");
}

TEST(a_failing_return_from_main_shows_no_frames_of_exit) {
    shell("echo 'int main(void) { return 3; }' | gcc -g -x c - -o returns");
    const char *report = run(RUN "./returns")->err.text;
    assert_contains(report, "No stack: main() had returned");
    assert_lacks(report, "exit_handlers");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_crash_in_a_constructor_that_runs_before_ours),
        RIGGED(an_overrun_that_reaches_the_top_of_the_stack_has_its_line),
        RIGGED(a_crash_under_a_handler_that_never_returns),
        RIGGED(an_abort_whose_handler_returns_is_saved_as_one_without_a_handler),
        RIGGED(a_blocked_fault_gives_the_true_reason_for_its_lack_of_a_stack),
        RIGGED(a_child_with_another_preload_is_still_recorded),
        RIGGED(a_script_can_do_without_our_preload),
        RIGGED(a_stack_goes_through_a_library_that_has_no_file),
        RIGGED(the_callers_of_generated_code_are_marked_as_guesses),
        RIGGED(a_failing_return_from_main_shows_no_frames_of_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
