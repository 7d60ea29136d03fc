/* A process ends; what is on disk? */
#include <signal.h>

#include "tests/support/rig.h"

static json_t *incident_of_death(const char *command, int signal, const char *reason) {
    start_collector();
    assert_died_of(run("%s", command), signal);
    json_t *incident = only_incident();
    assert_member(incident, "reason", reason);
    assert_int_equal(count_segments(), 0);
    return incident;
}

TEST(a_segfault_keeps_every_record_and_the_line) {
    const json_t *incident =
        incident_of_death("AFTERLOG_JOB=j7 AFTERLOG_RANK=3 deaths segv", SIGSEGV, "crash");
    assert_member(incident, "signal", "SIGSEGV");
    assert_member(incident, "command", "deaths segv");
    assert_member(incident, "job", "j7");
    assert_number(incident, "rank", 3);
    assert_number(incident, "uid", geteuid());
    assert_true(json_is_null(json_object_get(incident, "exit_code")));
    assert_member(json_object_get(incident, "fault"), "address", "0x0");
    assert_false(member_is_set(json_object_get(incident, "fault"), "stack_overflow"));
    assert_numbered_records(incident, 1000);
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
    assert_false(member_is_set(faulting_thread(incident), "truncated"));
}

TEST(an_abort_keeps_every_record_and_the_line) {
    const json_t *incident = incident_of_death("deaths aborts", SIGABRT, "crash");
    assert_numbered_records(incident, 1000);
    assert_faulted_at(incident, "aborts", "deaths.c", "abort");
}

TEST(a_stack_overflow_keeps_every_record_and_reaches_main) {
    const json_t *incident =
        incident_of_death("sh -c 'ulimit -s 4096; exec deaths overflow'", SIGSEGV, "crash");
    assert_numbered_records(incident, 1000);
    assert_true(member_is_set(json_object_get(incident, "fault"), "stack_overflow"));
    const json_t *frames = json_object_get(faulting_thread(incident), "frames");
    assert_member(json_array_get(frames, 0), "function", "recurse");
    assert_number(json_array_get(frames, 1), "line", marked_line("scenario.h", "recursion"));
    assert_non_null(frame_in(faulting_thread(incident), "main"));
}

TEST(sigkill_keeps_every_record) {
    const json_t *incident = incident_of_death("deaths raises 9", SIGKILL, "killed");
    assert_member(incident, "signal", "SIGKILL");
    assert_numbered_records(incident, 1000);
    assert_contains(shell("afterlog show --dir store"), "Killed by SIGKILL, cause unknown");
}

TEST(each_handled_signal_gives_a_stack_and_still_ends_the_process) {
    static const struct {
        int number;
        const char *name;
        const char *reason;
    } signals[] = {{SIGSEGV, "SIGSEGV", "crash"},     {SIGBUS, "SIGBUS", "crash"},
                   {SIGILL, "SIGILL", "crash"},       {SIGFPE, "SIGFPE", "crash"},
                   {SIGABRT, "SIGABRT", "crash"},     {SIGTRAP, "SIGTRAP", "crash"},
                   {SIGSYS, "SIGSYS", "crash"},       {SIGTERM, "SIGTERM", "terminated"},
                   {SIGXCPU, "SIGXCPU", "terminated"}};
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        assert_died_of(end_with(await_ready(start("deaths waits")), signals[i].number),
                       signals[i].number);
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), ARRAY_SIZE(signals));
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        const json_t *incident = incident_at(list, i);
        assert_member(incident, "signal", signals[i].name);
        assert_member(incident, "reason", signals[i].reason);
        assert_number(json_object_get(incident, "fault"), "sender_pid", getpid());
        assert_non_null(frame_in(faulting_thread(incident), "wait_for_test"));
    }
}

TEST(a_failing_exit_gives_its_code_and_its_caller) {
    start_collector();
    assert_exited(run("deaths exits 3"), 3);
    const json_t *incident = only_incident();
    assert_member(incident, "reason", "exit");
    assert_number(incident, "exit_code", 3);
    assert_true(json_is_null(json_object_get(incident, "signal")));
    assert_numbered_records(incident, 1000);
    assert_faulted_at(incident, "exits", "deaths.c", "exit");
}

TEST(an_exit_without_handlers_gives_its_code) {
    assert_exited(run("afterlog run --dir store -- deaths exits_bare 5"), 5);
    assert_number(only_incident(), "exit_code", 5);
}

TEST(a_clean_exit_leaves_nothing) {
    assert_exited(run("deaths exits 0"), 0);
    assert_int_equal(count_segments(), 0);
    start_collector();
    const struct process *process = run("deaths exits 0");
    assert_string_equal(process->err.text, "");
    assert_exited(run("deaths exits_bare 0"), 0);
    assert_int_equal(json_array_size(incidents()), 0);
    assert_string_equal(shell("find store -mindepth 1"), "");
    assert_int_equal(count_segments(), 0);
}

TEST(ctrl_c_and_a_closed_pipe_are_no_incidents) {
    start_collector();
    assert_died_of(run("deaths raises %d", SIGINT), SIGINT);
    assert_died_of(run("deaths raises %d", SIGPIPE), SIGPIPE);
    assert_died_of(run("deaths raises %d", SIGHUP), SIGHUP);
    const json_t *incident = only_incident();
    assert_member(incident, "signal", "SIGHUP");
    assert_member(incident, "reason", "terminated");
}

TEST(fatal_saves_and_aborts_even_with_logging_off) {
    const json_t *incident = incident_of_death("AFTERLOG_LEVEL=off deaths fatal", SIGABRT, "crash");
    assert_member(incident, "message", "out of luck");
    assert_faulted_at(incident, "fatal", "deaths.c", "fatal");
    assert_string_equal(message_at(records_of(incident), 0), "out of luck");
}

TEST(check_names_its_condition_and_evaluates_it_once) {
    const json_t *incident = incident_of_death("deaths check", SIGABRT, "crash");
    assert_member(incident, "message", "check failed: calls % 2 == 0: calls is 1");
    assert_string_equal(message_at(records_of(incident), 0), member_text(incident, "message"));
    assert_faulted_at(incident, "check", "deaths.c", "check");
}

TEST(a_call_through_null_names_the_caller) {
    assert_faulted_at(incident_of_death("deaths calls_null", SIGSEGV, "crash"), "calls_null",
                      "deaths.c", "null-call");
}

TEST(a_bad_string_argument_names_the_log_call) {
    incident_of_death("deaths logs_bad_string", SIGSEGV, "crash");
    assert_contains(shell("afterlog show --dir store | head -2"),
                    format("deaths.c:%d", marked_line("deaths.c", "bad-string")));
}

TEST(every_thread_has_its_stack_and_name) {
    const json_t *incident = incident_of_death("deaths threads segv", SIGSEGV, "crash");
    const json_t *threads = json_object_get(incident, "threads");
    assert_int_equal(json_array_size(threads), 4);
    assert_int_equal(count_in(as_text(threads), "\"faulting\": true"), 1);
    assert_member(json_array_get(threads, 1), "name", "idle-1");
    assert_non_null(frame_in(json_array_get(threads, 1), "idle_worker"));
    assert_non_null(frame_in(json_array_get(threads, 3), "clock_watcher"));
    assert_contains(as_text(records_of(incident)),
                    format("\"tid\": %lld, \"component\": null, \"function\": \"idle_worker\"",
                           member_integer(json_array_get(threads, 1), "tid")));
}

TEST(threads_are_found_after_main_has_ended) {
    const json_t *incident = incident_of_death("deaths outlives_main", SIGSEGV, "crash");
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
    assert_non_null(frame_in_any_thread(incident, "idle_worker"));
}

TEST(a_dump_saves_every_thread_and_the_process_goes_on) {
    start_collector();
    struct process *process = await_ready(start("deaths threads"));
    const char *id = shell("afterlog dump %d", process->pid);
    /* Read at once, since `dump` promises that it is on disk. */
    const json_t *incident =
        json_array_get(json_lines(shell("afterlog show --json --dir store %s", id)), 0);
    assert_member(incident, "reason", "request");
    assert_number(incident, "pid", process->pid);
    assert_numbered_records(incident, 1000);
    assert_exited(finish(process), 0);
    assert_int_equal(json_array_size(incidents()), 1);
    skip_unless(!strstr(as_text(incident), "ptrace"), "ptrace is denied here");
    assert_non_null(frame_in_any_thread(incident, "wait_for_test"));
    assert_non_null(frame_in_any_thread(incident, "idle_worker"));
}

TEST(record_times_are_wall_clock_times) {
    const char *before = shell("date -u +%%Y-%%m-%%dT%%H:%%M:%%S.%%NZ");
    const json_t *incident = incident_of_death("deaths raises 9", SIGKILL, "killed");
    const json_t *records = records_of(incident);
    assert_true(strcmp(before, member_text(json_array_get(records, 0), "time")) < 0);
    assert_true(strcmp(member_text(json_array_get(records, 999), "time"),
                       member_text(incident, "time")) < 0);
    assert_true(
        strcmp(member_text(incident, "time"), shell("date -u +%%Y-%%m-%%dT%%H:%%M:%%S.%%NZ")) < 0);
}

TEST(a_static_librarys_frames_are_hidden_at_an_exit) {
    const char *report = run("afterlog run --dir store -- deaths-static exits 3")->err.text;
    assert_contains(report, "  in exits at ");
    assert_lacks(report, "evidence_capture");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_segfault_keeps_every_record_and_the_line),
        RIGGED(an_abort_keeps_every_record_and_the_line),
        RIGGED(a_stack_overflow_keeps_every_record_and_reaches_main),
        RIGGED(sigkill_keeps_every_record),
        RIGGED(each_handled_signal_gives_a_stack_and_still_ends_the_process),
        RIGGED(a_failing_exit_gives_its_code_and_its_caller),
        RIGGED(an_exit_without_handlers_gives_its_code),
        RIGGED(a_clean_exit_leaves_nothing),
        RIGGED(ctrl_c_and_a_closed_pipe_are_no_incidents),
        RIGGED(fatal_saves_and_aborts_even_with_logging_off),
        RIGGED(check_names_its_condition_and_evaluates_it_once),
        RIGGED(a_call_through_null_names_the_caller),
        RIGGED(a_bad_string_argument_names_the_log_call),
        RIGGED(every_thread_has_its_stack_and_name),
        RIGGED(threads_are_found_after_main_has_ended),
        RIGGED(a_dump_saves_every_thread_and_the_process_goes_on),
        RIGGED(record_times_are_wall_clock_times),
        RIGGED(a_static_librarys_frames_are_hidden_at_an_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
