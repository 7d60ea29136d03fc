/* Sharing signals with the program's own handlers. */
#include <signal.h>

#include "tests/support/rig.h"

static const char *const orders[] = {"HANDLER", "LATE_HANDLER"};

TEST(fixed_faults_are_no_incident_and_cost_no_wait) {
    start_collector();
    suspend(rig.collector);
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
        const struct process *process = run("%s=fix handlers faults_on_purpose", orders[i]);
        assert_exited(process, 0);
        assert_string_equal(process->err.text, "");
    }
    kill(rig.collector->pid, SIGCONT);
    assert_int_equal(json_array_size(incidents()), 0);
}

TEST(a_real_crash_after_fixed_faults_is_saved) {
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
        assert_died_of(run("%s=fix handlers faults_on_purpose then-crash", orders[i]), SIGSEGV);
        assert_faulted_at(newest_incident(i + 1), "write_nowhere", "scenario.h", "segv");
    }
}

TEST(an_earlier_handler_runs_with_the_original_siginfo) {
    start_collector();
    const struct process *process = run("HANDLER=report handlers segv");
    assert_died_of(process, SIGSEGV);
    assert_string_equal(process->out.text, "original siginfo\n");
    const json_t *incident = only_incident();
    assert_member(json_object_get(incident, "fault"), "code", "SEGV_MAPERR");
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
}

TEST(a_later_handler_that_does_not_chain_still_leaves_the_records) {
    assert_died_of(
        run("LATE_HANDLER=report afterlog run --no-preload --dir store -- handlers segv"), SIGSEGV);
    const json_t *incident = only_incident();
    assert_member(incident, "signal", "SIGSEGV");
    assert_numbered_records(incident, 1000);
    assert_contains(as_text(json_object_get(incident, "notes")), "another handler had it");
}

TEST(a_handler_that_exits_or_aborts_leaves_the_faulting_line) {
    static const struct {
        const char *command;
        int status;
        const char *reason;
    } cases[] = {
        {"HANDLER=end handlers segv exit", W_EXITCODE(1, 0), "crash"},
        {"HANDLER=end handlers segv _exit", W_EXITCODE(1, 0), "exit"},
        {"HANDLER=end handlers segv abort", SIGABRT, "crash"},
        {"LATE_HANDLER=end handlers segv exit", W_EXITCODE(1, 0), "exit"},
        {"LATE_HANDLER=end handlers segv abort", SIGABRT, "crash"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_status(run("afterlog run --no-preload --dir store -- env %s", cases[i].command),
                      cases[i].status);
        const json_t *incident = newest_incident(i + 1);
        assert_member(incident, "reason", cases[i].reason);
        assert_numbered_records(incident, 1000);
        assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
    }
}

TEST(a_fault_that_was_jumped_out_of_is_not_blamed) {
    start_collector();
    assert_exited(run("HANDLER=jump handlers jumps_then_exits 0"), 0);
    assert_exited(run("HANDLER=jump handlers jumps_then_exits 3"), 3);
    const json_t *incident = only_incident();
    assert_member(incident, "reason", "exit");
    assert_null(frame_in(faulting_thread(incident), "write_nowhere"));
}

TEST(abort_keeps_its_stack_when_a_handler_returns) {
    assert_died_of(
        run("afterlog run --no-preload --dir store -- env HANDLER=abort handlers aborts"), SIGABRT);
    assert_faulted_at(only_incident(), "aborts", "handlers.c", "abort");
}

TEST(a_program_that_handles_sigterm_goes_on) {
    static const char *const ways[] = {"HANDLER=term", "LATE_HANDLER=term",
                                       "ONE_SHOT=1 LATE_HANDLER=term"};
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
        assert_string_equal(shell("%s handlers raises %d", ways[i], SIGTERM), "handled\nwent on\n");
    assert_string_equal(shell("trap '' TERM; handlers raises %d", SIGTERM), "went on\n");
    assert_int_equal(json_array_size(incidents()), 0);
}

TEST(a_containers_init_still_ignores_sigterm) {
    skip_unless_root();
    assert_string_equal(shell("unshare --pid --fork handlers raises %d", SIGTERM), "went on\n");
}

TEST(the_signal_set_is_configurable) {
    const struct process *process = run("AFTERLOG_SIGNALS=none handlers segv");
    assert_died_of(process, SIGSEGV);
    assert_string_equal(process->err.text, "");
    assert_contains(run("AFTERLOG_SIGNALS=SEGV,KILL handlers segv")->err.text,
                    "ignoring AFTERLOG_SIGNALS=SEGV,KILL");

    assert_died_of(run("AFTERLOG_SIGNALS='segv, SIGINT' afterlog run --no-preload --dir store -- "
                       "handlers raises %d",
                       SIGINT),
                   SIGINT);
    const json_t *incident = only_incident();
    assert_member(incident, "reason", "terminated");
    assert_member(incident, "signal", "SIGINT");
    assert_non_null(frame_in(faulting_thread(incident), "raises"));
}

TEST(a_dump_signal_saves_an_incident_and_the_program_goes_on) {
    start_collector();
    assert_string_equal(shell("AFTERLOG_DUMP_SIGNALS=TERM,USR1 handlers raises %d", SIGTERM),
                        "went on\n");
    const json_t *incident = only_incident();
    assert_member(incident, "reason", "request");
    assert_member(incident, "signal", "SIGTERM");
    assert_numbered_records(incident, 1000);
    assert_died_of(run("AFTERLOG_DUMP_SIGNALS=SEGV handlers segv"), SIGSEGV);
}

TEST(the_handlers_from_before_can_be_restored) {
    assert_exited(run("HANDLER=report handlers restores"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(fixed_faults_are_no_incident_and_cost_no_wait),
        RIGGED(a_real_crash_after_fixed_faults_is_saved),
        RIGGED(an_earlier_handler_runs_with_the_original_siginfo),
        RIGGED(a_later_handler_that_does_not_chain_still_leaves_the_records),
        RIGGED(a_handler_that_exits_or_aborts_leaves_the_faulting_line),
        RIGGED(a_fault_that_was_jumped_out_of_is_not_blamed),
        RIGGED(abort_keeps_its_stack_when_a_handler_returns),
        RIGGED(a_program_that_handles_sigterm_goes_on),
        RIGGED(a_containers_init_still_ignores_sigterm),
        RIGGED(the_signal_set_is_configurable),
        RIGGED(a_dump_signal_saves_an_incident_and_the_program_goes_on),
        RIGGED(the_handlers_from_before_can_be_restored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
