/* What unmodified programs print: the same bytes come out, and the lines become records. */
#include <signal.h>

#include "tests/support/rig.h"

#define RUN "afterlog run -q --dir store "

/* "COMPONENT LEVEL MESSAGE" lines. */
static const char *recorded_lines(void) {
    const json_t *records = records_of(only_incident());
    const char *lines = "";
    for (size_t i = 0; i < json_array_size(records); i++)
        lines = format("%s%s %s %s\n", lines, member_text(json_array_get(records, i), "component"),
                       member_text(json_array_get(records, i), "level"), message_at(records, i));
    return lines;
}

static void assert_output_unchanged(const char *command) {
    shell("rm -rf store; %s >plain 2>&1 || echo $? >>plain; " RUN
          "-- %s >recorded 2>&1 || echo $? >>recorded; cmp plain recorded",
          command, command);
}

TEST(every_call_gives_the_same_bytes_and_its_line) {
    static const char *const programs[] = {"printing each_call", "printing-fortified each_call"};
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        assert_output_unchanged(programs[i]);
        assert_string_equal(recorded_lines(), "stdout info printf 1 and fprintf\n"
                                              "stdout info puts\n"
                                              "stdout info fputs, fwrite\n"
                                              "stdout info pu\n"
                                              "stdout info inline putc\n"
                                              "stdout info unlocked\n"
                                              "stdout info No such file or directory 12\n"
                                              "stderr info perror: No such file or directory\n"
                                              "stderr info to stderr\n"
                                              "stdout info dprintf 2\n"
                                              "stdout info write, writev\n"
                                              "stdout info last\n");
    }
}

TEST(long_lines_are_cut_and_progress_bars_colours_and_binary_data_are_tamed) {
    assert_output_unchanged("printing odd_lines");
    const json_t *records = records_of(only_incident());
    assert_int_equal(json_array_size(records), 6);
    assert_string_equal(message_at(records, 0), format("%04096d[...cut]", 0));
    assert_string_equal(message_at(records, 1) + 4095, "x[...cut]");
    assert_string_equal(message_at(records, 2), "999 steps1000 steps");
    assert_string_equal(message_at(records, 3), "red and plain");
    assert_string_equal(message_at(records, 4), "after NULs");
    assert_string_equal(message_at(records, 5), "[2000 bytes of binary data]");
}

TEST(a_huge_printf_takes_no_memory_and_its_start_is_recorded) {
    assert_output_unchanged("printing huge_text");
    const json_t *records = records_of(only_incident());
    assert_int_equal(json_array_size(records), 7);
    assert_string_equal(message_at(records, 0), "first");
    assert_string_equal(message_at(records, 1) + 1016, "x[...cut]");
    assert_string_equal(message_at(records, 2), "[67107848 more bytes of the same call]");
    assert_int_equal(strlen(message_at(records, 5)), 2000);
    assert_string_equal(message_at(records, 6), "after 1");
}

TEST(python_writes_huge_objects_in_no_more_memory_than_alone) {
    skip_unless(has_command("python3"), "Python is not installed");
    static const char *const writes[] = {
        "sys.stdout.buffer.write(bytearray(b'x') * n)",
        "sys.stdout.buffer.write(memoryview(b'x' * n))", "sys.stdout.write(chr(233) * (n // 2))",
        "[sys.stdout.write(s) for s in [chr(233) * (4000 + i % 2) for i in range(n // 4000)]]"};
    for (size_t i = 0; i < ARRAY_SIZE(writes); i++) {
        const char *command = format(
            "env -u PYTHONUNBUFFERED python3 -Xutf8 -c \"import resource, sys; n = 64 << 20; %s; "
            "print(); print('end'); "
            "sys.exit(str(resource.getrusage(0).ru_maxrss))\" >/dev/null",
            writes[i]);
        long alone_kib = strtol(run("%s", command)->err.text, NULL, 10);
        long recorded_kib = strtol(run(RUN "-- %s", command)->err.text, NULL, 10);
        assert_in_range(recorded_kib, alone_kib / 2, alone_kib + 16 * 1024);
        assert_contains(shell("afterlog log --dir store -n 3; rm -r store"), "[...cut]\n");
    }
}

TEST(a_signal_handler_may_print_long_lines_and_be_matched_inside_malloc) {
    const struct process *process =
        run(RUN "--error-on '[0-9]+ al.*m$' -- printing interrupts_malloc");
    assert_exited(process, 0);
    assert_int_equal(count_in(process->err.text, "14 alarm\n"), 300);
    assert_member(incident_at(incidents(), 0), "reason", "error");
}

TEST(error_err_warn_and_streams_of_its_own_are_recorded) {
    assert_output_unchanged("printing complains");
    assert_contains(recorded_lines(), "stdout info buffered\n"
                                      "stderr info printing: warn 1: No such file or directory\n"
                                      "stderr info printing: warnx No such file or directory\n"
                                      "stderr info printing: No such file or directory\n"
                                      "stderr info printing: error 2: Permission denied\n"
                                      "stderr info printing:input.txt:7: at line\n"
                                      "stderr info printing: 0000");
    assert_contains(recorded_lines(), "stderr info own stream\nstderr info printing: last\n");
    assert_output_unchanged("printing-fortified complains by-err");
    assert_contains(recorded_lines(), "printing-fortified: err: No such file or directory\n");
}

TEST(a_librarys_own_warn_and_err_are_left_alone) {
    shell("echo 'int err = 5; int warn(int n) { return n + err; }' | cc -shared -fPIC -x c - -o "
          "libown.so;"
          "echo 'int warn(int); int main() { return warn(2); }' | cc -x c - -x none ./libown.so -o "
          "own");
    assert_exited(run(RUN "-- ./own"), 7);
}

TEST(characters_put_inline_are_found_in_the_buffer) {
    assert_died_of(run(RUN "-- printing inline_only"), SIGSEGV);
    assert_numbered_records(only_incident(), 1000);
}

TEST(a_flood_is_thinned_and_keeps_its_bytes_and_its_last_lines) {
    static const char *const ways[] = {"printf", "puts", "write"};
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        assert_output_unchanged(format("env SURVIVES=1 WAY=%s printing floods", ways[i]));
        /* A writer that loses the processor earns 100,000 whole lines, which the ring outlasts. */
        assert_died_of(
            run("AFTERLOG_RING_SIZE=16M WAY=%s " RUN "-- printing floods >/dev/null", ways[i]),
            SIGSEGV);
        shell("afterlog log --dir store --json | sed 's/.*\"message\":\"//; s/\".*//' >lines");
        assert_contains(shell("grep -m 1 bulk lines"), " bytes of bulk output]\n");
        assert_string_equal(shell("tail -n 3 lines"),
                            "line 2999998\nline 2999999\nthe last word\n");
        assert_string_equal(run("grep -Ev '^line [0-9]+$|output]$|word$' lines")->out.text, "");
    }
}

TEST(each_threads_lines_stay_whole_and_its_own) {
    assert_int_equal(count_in(run(RUN "-- printing threads")->out.text, "\n"), 4000);
    const json_t *incident = only_incident();
    const json_t *records = records_of(incident);
    assert_int_equal(json_array_size(records), 4000);
    for (size_t i = 0; i < 4000; i++) {
        bool is_main =
            member_integer(json_array_get(records, i), "tid") == member_integer(incident, "pid");
        assert_int_equal(strcspn(message_at(records, i), " "), strlen(is_main ? "main" : "other"));
    }
}

TEST(streams_may_be_replaced_and_closed) {
    assert_output_unchanged("printing closes");
    assert_string_equal(shell("cat elsewhere"), "moved\n");
    assert_string_equal(recorded_lines(), "stdout info moved\n");
    assert_output_unchanged("printing swaps");
    assert_string_equal(recorded_lines(),
                        "stdout info before\nstdout info moved\nstdout info back 1\n");
}

TEST(a_line_that_cannot_be_flushed_fails_its_call) {
    assert_exited(run("printing fails_to_flush"), 1);
    assert_exited(run(RUN "-- printing fails_to_flush"), 1);
}

TEST(a_terminal_is_still_a_terminal) {
    skip_unless(has_command("script"), "script is not installed");
    assert_string_equal(run("script -qc '" RUN "-- printing on_terminal' /dev/null")->out.text,
                        "1 1\r\nafter the line buffer\r\n");
}

TEST(cxx_streams_are_recorded_with_and_without_stdio) {
    shell("cat >streams.cpp <<'END'\n#include <iostream>\nint main(int count, char **) {\n"
          "std::ios::sync_with_stdio(count == 1); std::cout << \"step \" << 7 << std::endl;\n"
          "std::cerr << \"loss \" << 0.5 << '\\n'; return 1; }\nEND\ng++ streams.cpp -o streams");
    for (int i = 0; i < 2; i++) {
        assert_output_unchanged(i ? "./streams unsynchronized" : "./streams");
        assert_string_equal(recorded_lines(), "stdout info step 7\nstderr info loss 0.5\n");
    }
}

TEST(quiet_lines_go_only_to_the_ring_and_an_error_line_saves_them) {
    const struct process *process = run(RUN "--quiet-below warn -- printing library_lines");
    assert_string_equal(process->out.text, "result 1\nresult 2\nresult 3\n");
    assert_string_equal(process->err.text, "MIOpen(HIP): Warning [FindDb] stale\n");
    assert_int_equal(json_array_size(incidents()), 0);

    assert_exited(run(RUN "--quiet-below WARN -- printing library_lines fails"), 0);
    const char *lines = recorded_lines();
    assert_contains(lines, " info ring 0 is ready\nstdout info result 1\n");
    assert_contains(lines, " debug detail\n");
    assert_contains(lines, " info by write\n");
    const json_t *incident = only_incident();
    assert_member(incident, "reason", "error");
    assert_member(incident, "message", "no route");
    assert_number(json_object_get(incident, "place"), "line", 88);
    assert_faulted_at(incident, "library_lines", "printing.c", "nccl");
}

TEST(a_line_that_is_not_recorded_is_not_hidden_either) {
    assert_contains(
        run("AFTERLOG_LEVEL=info " RUN "--quiet-below warn -- printing library_lines")->err.text,
        "detail");
}

TEST(an_error_line_is_one_incident_however_it_is_passed_on) {
    assert_exited(run(RUN "-- sh -c 'printing library_lines fails | tee log | grep WARN; cat log'"),
                  0);
    assert_contains(member_text(only_incident(), "command"), "printing");
}

TEST(a_filters_data_is_recorded_only_if_it_is_the_command) {
    shell("echo secret >key");
    assert_string_equal(run(RUN "-- sh -c 'PMI_RANK=0 head -q key missing; true'")->out.text,
                        "secret\n");
    assert_lacks(recorded_lines(), "secret");
    shell("rm -r store");
    assert_exited(run(RUN "-- head -q key missing"), 1);
    assert_contains(recorded_lines(), "stdout info secret\nstderr info head: cannot open");
}

TEST(noise_from_one_source_line_hides_no_other_message_from_it) {
    const struct process *process = run(
        RUN
        "-- sh -c 'say() { echo \"n1:1:2 [0] net_ib.cc:93 NCCL WARN $*\"; }; "
        "for i in 1 2 3 4 5 6; do say port mlx5_$i is busy; done; say local catastrophic error'");
    assert_string_equal(process->err.text, "");
    assert_member(newest_incident(4), "message", "local catastrophic error");
}

TEST(error_on_adds_markers_within_the_usual_limit) {
    const struct process *process =
        run(RUN "--error-on 'loss is (nan|inf)$' --error-on ^never -- sh -c "
                "'echo loss is 3; echo loss is nanometres; for i in 1 2 3 4 5 6; do echo step $i: "
                "loss is nan; done'");
    assert_exited(process, 0);
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 3);
    assert_member(incident_at(list, 0), "message", "step 1: loss is nan");
    assert_contains(run(RUN "--error-on '(' -- true")->err.text, "--error-on '(': ");
    assert_exited(run(RUN "--error-on '' -- true"), 2);
    assert_exited(run(RUN "--quiet-below loud -- true"), 2);
}

#define PRINTS_PLAIN_LEVELS \
    " -- sh -c 'echo WARNING:root:slow; echo ERROR: lost atoms; echo 0 errors; exit 1'"

TEST(plain_warnings_and_errors_get_their_level_and_are_neither_markers_nor_hidden) {
    const struct process *process =
        run("AFTERLOG_DUMP_LEVEL=warn " RUN "--quiet --quiet-below fatal" PRINTS_PLAIN_LEVELS);
    assert_string_equal(process->out.text, "WARNING:root:slow\nERROR: lost atoms\n0 errors\n");
    assert_member(only_incident(), "reason", "exit");
    assert_string_equal(recorded_lines(), "stdout warn WARNING:root:slow\n"
                                          "stdout error ERROR: lost atoms\nstdout info 0 errors\n");
    shell("rm -r store");
    run(RUN "--error-on atoms" PRINTS_PLAIN_LEVELS);
    assert_member(incident_at(incidents(), 0), "message", "ERROR: lost atoms");
}

TEST(a_line_that_follows_a_progress_bar_is_a_record_of_its_own) {
    run(RUN "-- sh -c 'printf \"$0\"; exit 1' '\\r0/2 [00:00<?]\\r[a] 1/2 [1:00:03<00:09, 2it/s]  "
            "ERROR:root:nan\\n\\r[10:15:02] up\\n'");
    assert_string_equal(recorded_lines(),
                        "stdout info [a] 1/2 [1:00:03<00:09, 2it/s]\n"
                        "stdout error ERROR:root:nan\nstdout info [10:15:02] up\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(every_call_gives_the_same_bytes_and_its_line),
        RIGGED(long_lines_are_cut_and_progress_bars_colours_and_binary_data_are_tamed),
        RIGGED(a_huge_printf_takes_no_memory_and_its_start_is_recorded),
        RIGGED(python_writes_huge_objects_in_no_more_memory_than_alone),
        RIGGED(a_signal_handler_may_print_long_lines_and_be_matched_inside_malloc),
        RIGGED(error_err_warn_and_streams_of_its_own_are_recorded),
        RIGGED(a_librarys_own_warn_and_err_are_left_alone),
        RIGGED(characters_put_inline_are_found_in_the_buffer),
        RIGGED(a_flood_is_thinned_and_keeps_its_bytes_and_its_last_lines),
        RIGGED(each_threads_lines_stay_whole_and_its_own),
        RIGGED(streams_may_be_replaced_and_closed),
        RIGGED(a_line_that_cannot_be_flushed_fails_its_call),
        RIGGED(a_terminal_is_still_a_terminal),
        RIGGED(cxx_streams_are_recorded_with_and_without_stdio),
        RIGGED(quiet_lines_go_only_to_the_ring_and_an_error_line_saves_them),
        RIGGED(a_line_that_is_not_recorded_is_not_hidden_either),
        RIGGED(an_error_line_is_one_incident_however_it_is_passed_on),
        RIGGED(a_filters_data_is_recorded_only_if_it_is_the_command),
        RIGGED(noise_from_one_source_line_hides_no_other_message_from_it),
        RIGGED(error_on_adds_markers_within_the_usual_limit),
        RIGGED(plain_warnings_and_errors_get_their_level_and_are_neither_markers_nor_hidden),
        RIGGED(a_line_that_follows_a_progress_bar_is_a_record_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
