/* The `afterlog` command. */
#include <signal.h>

#include "collectord/cli/screen.h"
#include "tests/support/rig.h"

static void record(const char *command) {
    run("afterlog run -q --dir store -- %s", command);
}

static void assert_one_complaint(const struct process *process, const char *expected) {
    assert_true(WIFEXITED(process->status) && WEXITSTATUS(process->status) != 0);
    assert_contains(process->err.text, expected);
    assert_int_equal(count_in(process->err.text, "\n"), 1);
}

TEST(run_needs_no_setup_and_prints_the_report) {
    const struct process *process = run("afterlog run -- deaths segv");
    assert_died_of(process, SIGSEGV);
    assert_string_equal(process->out.text, "");
    assert_contains(process->err.text,
                    "\nCrashed by SIGSEGV: address not mapped (0x0)\n  in write_nowhere at ");
    assert_contains(process->err.text,
                    format("> %5d |     *nowhere = 1;", marked_line("scenario.h", "segv")));
    assert_contains(process->err.text, "record 999\n");
    assert_contains(shell("afterlog list"), "deaths segv");
    assert_string_equal(shell("ls -A . | xargs"), ".local\n");
}

TEST(run_uses_the_service_and_reports_only_its_own_incident) {
    start_collector();
    run("deaths aborts");
    const struct process *process = run("afterlog run -- sh -c 'deaths exits 4; exit 7'");
    assert_exited(process, 7);
    assert_contains(process->err.text, "Exited with code 4");
    assert_int_equal(count_in(shell("afterlog list --json --dir store"), "\n"), 3);
    assert_contains(shell("afterlog list"), "deaths aborts");
    shell("test ! -e .local");
}

TEST(run_passes_input_output_and_status_through) {
    assert_string_equal(shell("echo in | afterlog run --dir store cat 2>&1"), "in\n");
    const struct process *process = run("afterlog run -q --dir store -- sh -c 'exit 42'");
    assert_exited(process, 42);
    assert_string_equal(process->err.text, "");
    assert_one_complaint(process = run("afterlog run --dir store -- ./no-such-program"),
                         "cannot run ./no-such-program");
    assert_exited(process, 127);
    assert_contains(run("afterlog run --no-preload --dir store -- sh -c 'kill -SEGV $$'")->err.text,
                    "only programs linked with libafterlog");
}

TEST(run_passes_a_signal_on) {
    const struct process *process =
        end_with(await_ready(start("afterlog run --dir store -- deaths waits")), SIGTERM);
    assert_died_of(process, SIGTERM);
    assert_contains(process->err.text, "Terminated by SIGTERM");
}

TEST(the_incident_is_saved_even_if_run_is_killed_too) {
    struct process *process = await_ready(start("afterlog run --dir store -- deaths waits"));
    kill(-process->pid, SIGKILL);
    finish(process); /* the collector holds stderr until it is done */
    assert_numbered_records(only_incident(), 1000);
}

TEST(dump_finds_the_collector_of_a_run) {
    struct process *process =
        await_ready(start("afterlog run --dir store -- sh -c 'echo $$; exec deaths waits'"));
    shell("afterlog dump %ld", strtol(process->out.text, NULL, 10));
    assert_member(only_incident(), "reason", "request");
    assert_exited(finish(process), 0);
}

TEST(the_report_fits_a_screen_and_folds_recursion) {
    record("sh -c 'ulimit -s 4096; exec deaths overflow'");
    const char *report = shell("afterlog show --dir store");
    assert_contains(report, "Crashed by SIGSEGV: stack overflow");
    assert_contains(report, "more times");
    assert_in_range(count_in(report, "\n"), 20, 40);
    assert_true(strstr(report, " recurse ") < strstr(report, " main "));
    report = strstr(shell("afterlog show --reverse --dir store"), "innermost last");
    assert_true(strstr(report, " recurse ") > strstr(report, " main "));
    assert_in_range(count_in(shell("afterlog show --all --dir store"), " recurse "), 300, 330);
}

TEST(afterlogs_own_frames_show_only_with_all) {
    record("deaths-static fatal");
    assert_lacks(shell("afterlog show --dir store; afterlog show --json --dir store"),
                 "afterlog_fail_v1");
    assert_contains(shell("afterlog show --all --dir store"), "afterlog_fail_v1");
}

TEST(busier_threads_do_not_hide_the_failing_ones_records) {
    record("logging drowned_out");
    const char *report = shell("afterlog show --dir store");
    assert_contains(report, "the last words\n  ... 489 of other threads\n");
    assert_contains(report, "neighbour 499");
}

TEST(colour_is_for_terminals_only) {
    skip_unless(has_command("script"), "script(1) is not installed");
    record("deaths segv");
    assert_lacks(shell("afterlog show --dir store"), "\033");
    assert_contains(shell("TERM=xterm script -qec 'afterlog show --dir store' /dev/null"),
                    "\033[1;31mCrashed");
    assert_lacks(shell("TERM=xterm NO_COLOR=1 script -qec 'afterlog show --dir store' /dev/null"),
                 "\033");
}

TEST(the_report_fits_a_small_terminal) {
    skip_unless(has_command("script"), "script(1) is not installed");
    record("deaths threads segv");
    const char *report =
        shell("NO_COLOR=1 script -qec 'stty rows 24 cols 80; afterlog show --dir store' /dev/null");
    assert_contains(report, "record 999");
    assert_in_range(count_in(report, "\n"), 15, 22);
}

TEST(wide_and_combining_characters_line_up_in_any_locale) {
    const char *jobs[] = {"abcdefgh", "\u5b66\u7fd2\u5b66\u7fd2", "e\u0301bcdefgh"};
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
        record(format("env AFTERLOG_JOB=%s deaths segv", jobs[i]));
    const char *locales[] = {"C", "C.UTF-8", "no_SUCH.locale"};
    for (size_t i = 0; i < ARRAY_SIZE(locales); i++) {
        const char *table = shell("env LC_ALL=%s afterlog list --dir store", locales[i]);
        assert_contains(table, "JOB       COMMAND");
        for (size_t j = 0; j < ARRAY_SIZE(jobs); j++)
            assert_contains(table, format("  %s  deaths", jobs[j]));
    }
}

static const char *cut_to(size_t width, const char *text) {
    auto_free char *printed = NULL;
    size_t size;
    FILE *out = open_memstream(&printed, &size);
    screen_put(&(struct screen){.out = out, .width_max = width}, STYLE_PLAIN, text);
    fclose(out);
    return format("%s", printed);
}

TEST(a_line_is_cut_by_columns_and_between_characters) {
    assert_string_equal(cut_to(8, "\u4e00\u4e8c\u4e09\u56db"), "\u4e00\u4e8c\u4e09\u56db");
    assert_string_equal(cut_to(7, "\u4e00\u4e8c\u4e09\u56db"), "\u4e00\u4e8c...");
    assert_string_equal(cut_to(6, "\u4e00\u4e8c\u4e09\u56db"), "\u4e00...");
    assert_string_equal(cut_to(5, "ae\u0301cde"), "ae\u0301cde");
    assert_string_equal(cut_to(5, "ae\u0301cdef"), "ae\u0301...");
}

static size_t count_logged(const char *options) {
    return count_in(shell("afterlog log --dir store %s", options), "\n");
}

TEST(log_filters_by_level_thread_time_and_pattern) {
    record("logging drowned_out");
    const json_t *incident = only_incident();
    const json_t *records = records_of(incident);
    assert_int_equal(count_logged(""), 501);
    assert_int_equal(count_logged("--level INFO"), 500);
    assert_int_equal(count_logged(format("--thread %lld", member_integer(incident, "tid"))), 1);
    assert_int_equal(count_logged("--thread logging"), 1);
    assert_int_equal(count_logged("--grep 'r 4[0-9]$'"), 10);
    assert_int_equal(count_logged("--grep LAST"), 0);
    assert_contains(shell("afterlog log --dir store -n 1"), "neighbour 499");
    assert_int_equal(
        count_logged(format("--until %s", member_text(json_array_get(records, 0), "time"))), 1);
    assert_int_equal(
        count_logged(format("--since %s", member_text(json_array_get(records, 1), "time"))), 500);
    assert_int_equal(count_logged("--since -1h --until now"), 501);
    assert_int_equal(count_logged("--until yesterday"), 0);
}

static const char *listed(const char *options) {
    return shell("afterlog list --dir store -F command %s | xargs", options);
}

TEST(list_takes_coredumpctls_habits) {
    assert_exited(run("afterlog list --dir ."), 0);
    record("deaths segv");
    record("env AFTERLOG_RANK=2 deaths exits 3");
    record("logging clears");
    const json_t *list = incidents();
    const char *key;
    const json_t *value;
    const char *keys = "";
    json_object_foreach (json_array_get(list, 0), key, value) {
        keys = format("%s %s", keys, key);
    }
    assert_string_equal(keys, " id time reason signal exit_code pid uid host command job rank");
    assert_string_equal(listed(""), "deaths segv deaths exits 3 logging clears\n");
    assert_string_equal(listed("-r -n 2"), "logging clears deaths exits 3\n");
    assert_string_equal(listed("-1 deaths"), "deaths exits 3\n");
    assert_string_equal(listed("$BUILD/programs/logging"), "logging clears\n");
    assert_string_equal(listed(format("%lld", member_integer(json_array_get(list, 0), "pid"))),
                        "deaths segv\n");
    assert_string_equal(listed("REASON=exit reason=crash rank=2"), "deaths exits 3\n");
    assert_string_equal(listed("signal=segv"), "deaths segv\n");
    assert_string_equal(listed(format("-S %s", member_text(json_array_get(list, 2), "time"))),
                        "logging clears\n");
    assert_int_equal(count_in(shell("afterlog --dir store --no-legend --no-pager"), "\n"), 3);
    assert_contains(
        shell("afterlog info --dir store %.6s", member_text(json_array_get(list, 0), "id")),
        "SIGSEGV");
}

TEST(stores_are_joined_and_nothing_is_listed_twice) {
    run("afterlog run --dir nodes/a -- deaths segv");
    run("afterlog run --dir nodes/b -- deaths aborts");
    assert_int_equal(count_in(shell("afterlog list --json --dir nodes"), "\n"), 2);
    assert_int_equal(
        count_in(shell("afterlog list --json --dir nodes/a --dir nodes/b --dir nodes"), "\n"), 2);
}

TEST(mistakes_get_one_line) {
    static const char *const cases[][2] = {
        {"frobnicate", "unknown verb"},
        {"list --bogus", "unknown option --bogus"},
        {"show -x", "unknown option -x"},
        {"log --dir", "--dir needs a value"},
        {"list --dir nowhere", "cannot read the store nowhere"},
        {"show --dir store zzz", "no incident has an id that starts with 'zzz'"},
        {"log --dir store --level loud", "expected trace"},
        {"log --dir store --grep '('", "--grep '('"},
        {"log --dir store --thread nobody", "no stack of a thread named"},
        {"list --dir store --since 2026-02-30", "is not a time"},
        {"list --dir store colour=red", "unknown field 'colour'"},
        {"list -n many", "expected a whole number"},
        {"run", "expected a command"},
        {"dump", "expected the id"},
        {"dump 2147483647", "there is no process"},
        {"show --dir store >/dev/full", "cannot write the output"},
    };
    record("deaths segv");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_one_complaint(run("afterlog %s", cases[i][0]), cases[i][1]);
    assert_one_complaint(run("afterlog-collectord --config nowhere.ini"),
                         "nowhere.ini: No such file");
    start_collector();
    assert_one_complaint(run("afterlog dump %d", getpid()), "be linked with libafterlog");
    assert_one_complaint(run("afterlog-collectord --config collector.ini"),
                         "another collector does");
    assert_int_equal(settle(), 0);
}

TEST(help_and_version_go_to_standard_output) {
    assert_contains(shell("afterlog --version; afterlog-collectord --version"),
                    "afterlog " AFTERLOG_VERSION "\nafterlog-collectord ");
    assert_int_equal(
        count_in(
            shell("for verb in '' run list show log dump recover; do afterlog $verb --help; done"),
            "Usage: "),
        7);
}

TEST(a_damaged_incident_hides_no_other) {
    record("deaths segv");
    record("deaths aborts");
    const char *id = member_text(json_array_get(incidents(), 1), "id");
    const char *folder = format("store/%u/%s", geteuid(), id);

    shell("truncate -s -9 %s/log.tsv.zst", folder);
    assert_one_complaint(run("afterlog log --dir store"), "log.tsv.zst: it is cut short");
    shell("echo '[' >%s/stacks.json", folder);
    const struct process *process = run("afterlog show --dir store");
    assert_one_complaint(process, "stacks.json");
    assert_contains(process->out.text, "Crashed by SIGABRT");

    shell("sed -i 's/\"format\": 1/\"format\": 2/' %s/incident.json", folder);
    assert_one_complaint(run("afterlog show --dir store %s", id), "its format is version 2");
    shell("rm %s/incident.json; mkfifo %s/incident.json", folder, folder);
    assert_one_complaint(process = run("afterlog list --dir store"), id);
    assert_contains(process->out.text, "deaths segv");
    assert_contains(run("afterlog show --dir store")->out.text, "Crashed by SIGSEGV");
}

TEST(a_summary_is_read_in_any_layout_and_its_damage_is_found_anywhere) {
    record("deaths segv");
    record("deaths aborts");
    const char *listed = shell("afterlog list --json --dir store");
    const char *file = format("store/%u/%s/incident.json", geteuid(),
                              member_text(json_array_get(incidents(), 1), "id"));
    shell("cp %s whole; sed -i '/\"pid\"/{h;d}; /\"notes\"/G' %s", file, file);
    assert_string_equal(shell("afterlog list --json --dir store"), listed);
    shell("head -n -3 whole >%s", file);
    assert_one_complaint(run("afterlog list --dir store"), "incident.json");
    shell("sed 's/\"notes\"/notes/' whole >%s", file);
    const struct process *process = run("afterlog show --dir store");
    assert_contains(process->err.text, "incident.json");
    assert_contains(process->out.text, "Crashed by SIGSEGV");
}

TEST(a_large_store_is_listed_whole_and_in_order) {
    record("deaths segv");
    shell("cd store/*; model=$(echo *); mkdir $(seq -f %%016g 1000); awk '{ text = text $0 \"\\n\" "
          "} END { "
          "for (i = 1; i <= 1000; i++) { copy = text; sub(/\"time\": \"..../, \"\\\"time\\\": "
          "\\\"\" 2001 - i, copy); "
          "file = sprintf(\"%%016d/incident.json\", i); printf \"%%s\", copy >file; close(file) } "
          "}' $model/incident.json; rm -r $model");
    assert_string_equal(shell("afterlog list --reverse --dir store --field id"),
                        shell("seq -f %%016g 1000"));
}

TEST(jq_and_zstdcat_read_an_incident) {
    skip_unless(has_command("jq") && has_command("zstdcat"), "jq or zstd is not installed");
    record("deaths segv");
    assert_string_equal(
        shell("cd store/*/*; jq -r .signal incident.json; jq -r '.threads[0].frames[0].function' "
              "stacks.json; zstdcat log.tsv.zst | tail -1 | cut -f 2,8"),
        "SIGSEGV\nwrite_nowhere\ndebug\trecord 999\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(run_needs_no_setup_and_prints_the_report),
        RIGGED(run_uses_the_service_and_reports_only_its_own_incident),
        RIGGED(run_passes_input_output_and_status_through),
        RIGGED(run_passes_a_signal_on),
        RIGGED(the_incident_is_saved_even_if_run_is_killed_too),
        RIGGED(dump_finds_the_collector_of_a_run),
        RIGGED(the_report_fits_a_screen_and_folds_recursion),
        RIGGED(afterlogs_own_frames_show_only_with_all),
        RIGGED(busier_threads_do_not_hide_the_failing_ones_records),
        RIGGED(colour_is_for_terminals_only),
        RIGGED(the_report_fits_a_small_terminal),
        RIGGED(wide_and_combining_characters_line_up_in_any_locale),
        RIGGED(a_line_is_cut_by_columns_and_between_characters),
        RIGGED(log_filters_by_level_thread_time_and_pattern),
        RIGGED(list_takes_coredumpctls_habits),
        RIGGED(stores_are_joined_and_nothing_is_listed_twice),
        RIGGED(mistakes_get_one_line),
        RIGGED(help_and_version_go_to_standard_output),
        RIGGED(a_damaged_incident_hides_no_other),
        RIGGED(a_summary_is_read_in_any_layout_and_its_damage_is_found_anywhere),
        RIGGED(a_large_store_is_listed_whole_and_in_order),
        RIGGED(jq_and_zstdcat_read_an_incident),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
