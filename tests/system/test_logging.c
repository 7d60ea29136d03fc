/* Levels, the console, error markers and the other calls of the client. */
#include <errno.h>
#include <signal.h>

#include "tests/support/rig.h"

TEST(debug_is_recorded_and_warn_is_also_printed) {
    start_collector();
    const struct process *process = run("OMPI_COMM_WORLD_RANK=5 logging each_level");
    assert_string_equal(process->out.text, "evaluated 3\n");
    int line = marked_line("logging.c", "warn");
    assert_string_equal(
        process->err.text + strlen("2026-12-25T10:15:02.123456789Z"),
        format(" WARN pid %d tid %d rank 5 solver logging.c:%d each_level: at warn 0\n",
               process->pid, process->pid, line));
    const json_t *records = records_of(only_incident());
    assert_int_equal(json_array_size(records), 3);
    const json_t *warning = json_array_get(records, 2);
    assert_member(warning, "level", "warn");
    assert_member(warning, "component", "solver");
    assert_member(warning, "function", "each_level");
    assert_contains(member_text(warning, "file"), "programs/logging.c");
    assert_number(warning, "line", line);
    assert_number(warning, "tid", process->pid);
}

TEST(the_environment_sets_the_thresholds) {
    const struct process *process =
        run("AFTERLOG_LEVEL=TRACE AFTERLOG_CONSOLE=debug logging each_level");
    assert_string_equal(process->out.text, "evaluated 4\n");
    assert_int_equal(count_in(process->err.text, "\n"), 3);
    process = run("AFTERLOG_LEVEL=off logging each_level");
    assert_string_equal(process->out.text, "evaluated 0\n");
    assert_string_equal(process->err.text, "");
    assert_contains(run("AFTERLOG_DUMP_LEVEL=warn logging each_level")->err.text,
                    "afterlog: warn: incident ");
    assert_lacks(run("AFTERLOG_DUMP_LEVEL=off logging error_then_flood")->err.text, "incident");
}

TEST(a_bad_variable_is_named_and_its_default_stands) {
    const struct process *process =
        run("AFTERLOG_LEVEL=loud AFTERLOG_RING_SIZE=9G AFTERLOG_RANK=x logging each_level");
    assert_contains(process->err.text, "afterlog: ignoring AFTERLOG_LEVEL=loud: expected trace,");
    assert_contains(process->err.text,
                    "afterlog: ignoring AFTERLOG_RING_SIZE=9G: expected a size up to 256M");
    assert_contains(process->err.text, "afterlog: ignoring AFTERLOG_RANK=x");
    assert_string_equal(process->out.text, "evaluated 3\n");
}

TEST(a_small_ring_keeps_the_newest_records_and_counts_the_rest) {
    start_collector();
    run("AFTERLOG_RING_SIZE='16 KiB' deaths segv");
    const json_t *incident = only_incident();
    const json_t *records = records_of(incident);
    size_t count = json_array_size(records);
    assert_in_range(count, 500, 700);
    assert_string_equal(message_at(records, count - 1), "record 999");
    assert_number(json_object_get(incident, "losses"), "overwritten", 1000 - count);
}

TEST(levels_change_at_run_time) {
    start_collector();
    const struct process *process = run("logging changes_levels");
    assert_int_equal(count_in(process->err.text, "round"), 1);
    assert_contains(process->err.text, "round 2");
    const json_t *records = records_of(only_incident());
    assert_int_equal(json_array_size(records), 2);
    assert_string_equal(message_at(records, 0), "round 1");
}

TEST(many_processes_share_a_file_without_mixing_lines) {
    shell(
        "for c in a b c d e f; do AFTERLOG_FILE=all.log logging warns $c 2>/dev/null & done; wait");
    assert_string_equal(shell("wc -l <all.log"), "1200\n");
    assert_string_equal(shell("sed 's/^20[^ ]* WARN [^:]*:[0-9]* warns: //' all.log | sort -u | "
                              "awk '{ print length }' | uniq -c | xargs"),
                        "6 1499\n");
}

TEST(an_error_keeps_its_history_through_a_flood_without_waiting) {
    start_collector();
    suspend(rig.collector);
    const struct process *process = run("logging error_then_flood");
    assert_exited(process, 0);
    kill(rig.collector->pid, SIGCONT);
    const json_t *incident = only_incident();
    assert_contains(process->err.text,
                    format("afterlog: error: incident %s on %s\n", member_text(incident, "id"),
                           member_text(incident, "host")));
    assert_member(incident, "reason", "error");
    assert_member(incident, "message", "kernel gemm failed");
    assert_member(json_object_get(incident, "annotations"), "step", "7");
    assert_numbered_records(incident, 1000);
    assert_int_equal(json_array_size(records_of(incident)), 1001);
    assert_faulted_at(incident, "error_then_flood", "logging.c", "error");
    assert_member(json_array_get(json_object_get(faulting_thread(incident), "frames"), 0),
                  "function", "error_then_flood");
    assert_int_equal(count_segments(), 0);
}

TEST(the_last_error_belongs_to_the_thread) {
    assert_exited(run("logging errors_by_thread"), 0);
}

TEST(repeats_save_a_few_incidents_and_are_counted) {
    start_collector();
    const struct process *process = run("AFTERLOG_CONSOLE=fatal logging repeats_error");
    assert_int_equal(count_in(process->err.text, "\n"), 4);
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 3);
    assert_contains(shell("afterlog show --dir store"),
                    format("100000 errors at logging.c:%d, 3 of them saved",
                           marked_line("logging.c", "repeated")));
}

TEST(errors_beyond_the_room_for_evidence_are_counted) {
    start_collector();
    suspend(rig.collector);
    assert_contains(run("logging errors_at_many_sites 40")->err.text,
                    "no room for another incident");
    kill(rig.collector->pid, SIGCONT);
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 32);
    assert_member(incident_at(list, 0), "message", "site 1");
    assert_number(json_object_get(incident_at(list, 31), "losses"), "incidents", 8);
}

TEST(a_program_may_request_a_dump) {
    start_collector();
    assert_string_equal(run("logging requests_dump")->out.text, "dump gave 0\n");
    const json_t *incident = only_incident();
    assert_member(incident, "reason", "request");
    assert_member(incident, "message", "just looking");
    assert_numbered_records(incident, 1000);
    assert_faulted_at(incident, "requests_dump", "logging.c", "dump");
}

TEST(a_dump_without_a_collector_says_so) {
    assert_string_equal(run("logging requests_dump")->out.text,
                        format("dump gave %d\n", -ENOTCONN));
}

TEST(clearing_drops_the_history_so_far) {
    start_collector();
    run("logging clears");
    const json_t *records = records_of(only_incident());
    assert_int_equal(json_array_size(records), 1);
    assert_string_equal(message_at(records, 0), "kept");
}

TEST(annotations_survive_sigkill) {
    assert_died_of(run("afterlog run --dir store -- logging annotates"), SIGKILL);
    assert_string_equal(as_text(json_object_get(only_incident(), "annotations")),
                        "{\"input\": \"a.h5\", \"step\": \"41\"}");
    assert_contains(shell("afterlog show --dir store"), "input = a.h5, step = 41");
}

TEST(another_logger_can_be_routed_in) {
    start_collector();
    const struct process *process = run("logging routes");
    assert_exited(process, 1);
    assert_contains(process->err.text, "[format refused: %n is not allowed] abc%n");
    const json_t *records = records_of(only_incident());
    assert_contains(as_text(json_array_get(records, 0)),
                    "\"component\": \"other\", \"function\": \"route\", \"file\": \"other.c\", "
                    "\"line\": 12, \"message\": \"pi is  3.14\"");
    assert_string_equal(message_at(records, 1), "2");
    assert_contains(as_text(json_array_get(records, 2)),
                    "\"file\": null, \"line\": null, \"message\": \"[format refused");
}

TEST(a_programs_text_stays_text) {
    const char *safe = "\\x1b[2Jtab\\x09line\\x0abad\\xff \\xc2\\x9b ok \xc3\xa9 C:\\dir \\x5cx41";
    const struct process *process = run(
        "afterlog run --dir store -- logging logs_hostile_text \"$(printf 'it\\047s \\033[1m')\"");
    /* The library prints the error, and `run` its report. */
    assert_contains(process->err.text, safe);
    assert_contains(process->err.text, "\\x1b[2Jtab\tline\\x0abad");
    assert_lacks(process->err.text, "\033");
    assert_lacks(shell("for verb in list log 'show --all'; do afterlog $verb --dir store; done"),
                 "\033");
    const json_t *incident = only_incident();
    assert_string_equal(message_at(records_of(incident), 0), safe);
    assert_member(incident, "command", "logging logs_hostile_text 'it'\\''s \\x1b[1m'");
}

TEST(the_coarse_clock_keeps_a_threads_order_and_shares_times) {
    start_collector();
    static const char *const programs[] = {"coarse", "coarse-static", PRELOADED "coarse"};
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        run("%s mixes_clocks", programs[i]);
        assert_numbered_records(incident_at(incidents(), i), 1000);
        /* Where the kernel does not trust the counter, every call goes to the library. */
        if (strstr(shell("cat /sys/devices/system/clocksource/*/available_clocksource"), "tsc "))
            assert_in_range(
                strtol(shell("afterlog log --dir store --json | cut -d, -f1 | uniq | wc -l"), NULL,
                       10),
                10, 200);
    }
}

TEST(a_coarse_record_after_a_pause_or_a_clear_is_not_from_before_it) {
    start_collector();
    run("coarse clears");
    assert_int_equal(json_array_size(records_of(only_incident())), 5);
    run("coarse pauses");
    const json_t *records = records_of(incident_at(incidents(), 1));
    assert_int_equal(json_array_size(records), 5);
    for (size_t i = 0; i < 5; i++)
        assert_true(member_time_ns(json_array_get(records, i), "time") >
                    strtoll(message_at(records, i), NULL, 10) - 15000000);
}

TEST(a_repeated_error_that_is_neither_printed_nor_saved_is_still_the_last_error) {
    start_collector();
    assert_exited(run("AFTERLOG_CONSOLE=off logging repeats_quietly"), 0);
    assert_int_equal(json_array_size(incidents()), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(debug_is_recorded_and_warn_is_also_printed),
        RIGGED(the_environment_sets_the_thresholds),
        RIGGED(a_bad_variable_is_named_and_its_default_stands),
        RIGGED(a_small_ring_keeps_the_newest_records_and_counts_the_rest),
        RIGGED(levels_change_at_run_time),
        RIGGED(many_processes_share_a_file_without_mixing_lines),
        RIGGED(an_error_keeps_its_history_through_a_flood_without_waiting),
        RIGGED(the_last_error_belongs_to_the_thread),
        RIGGED(repeats_save_a_few_incidents_and_are_counted),
        RIGGED(errors_beyond_the_room_for_evidence_are_counted),
        RIGGED(a_program_may_request_a_dump),
        RIGGED(a_dump_without_a_collector_says_so),
        RIGGED(clearing_drops_the_history_so_far),
        RIGGED(annotations_survive_sigkill),
        RIGGED(another_logger_can_be_routed_in),
        RIGGED(a_programs_text_stays_text),
        RIGGED(the_coarse_clock_keeps_a_threads_order_and_shares_times),
        RIGGED(a_coarse_record_after_a_pause_or_a_clear_is_not_from_before_it),
        RIGGED(a_repeated_error_that_is_neither_printed_nor_saved_is_still_the_last_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
