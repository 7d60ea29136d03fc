/* Where `afterlog job --html` writes, and how much. tests/heavy/test_page.c looks at the page. */
#include "tests/support/ranks.h"
#include "tests/support/staged_job.h"

#define JOB "afterlog job --dir store "
#define IN_TERMINAL(command) "script -qec '" command "' /dev/null"
#define DATA_START "<script id=\"data\" type=\"application/json\">"
#define MIB ((size_t)1 << 20)

static const char *without_nonce(const char *path) {
    return shell("sed -E 's/(nonce[-=]\"?)[0-9a-f]+/\\1/g' '%s'", path);
}

static const json_t *data_in(const char *page) {
    assert_contains(page, DATA_START);
    const char *data = strstr(page, DATA_START) + strlen(DATA_START);
    const json_t *json = keep_json(json_loadb(data, strcspn(data, "<"), 0, NULL));
    assert_non_null(json);
    return json;
}

/* Each ends in ";". */
static char *messages_of(const json_t *data, int rank) {
    char *joined = xstrdup("");
    size_t index;
    const json_t *log;
    json_array_foreach (json_object_get(data, "logs"), index, log) {
        const json_t *records = json_object_get(log, "records");
        for (size_t i = 0; member_integer(log, "rank") == rank && i < json_array_size(records); i++)
            joined = reconcat(joined, joined,
                              json_string_value(json_array_get(json_array_get(records, i), 5)), ";",
                              NULL);
    }
    auto_free char *owned = joined;
    return format("%s", owned);
}

TEST(each_way_to_name_a_file_gives_the_page_of_stdout_and_keeps_it_private) {
    static const char *const ways[] = {"-o a.html",       "--output=a.html 7", "--html=a.html",
                                       "--html a.html",   "--html a.html 7",   "7 --html a.html",
                                       "--html -o a.html"};
    stage_job("7", "deaths segv");
    shell(JOB "--html >piped");
    assert_contains(without_nonce("piped"), "rank 2 on ");
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        shell(i % 2 ? "seq 100000 >a.html; chmod 644 a.html" : "rm -f a.html");
        assert_string_equal(shell("umask 0; " JOB "%s 2>&1", ways[i]), "");
        assert_string_equal(without_nonce("a.html"), without_nonce("piped"));
        assert_string_equal(shell("stat -c %%a a.html"), "600\n");
    }
}

TEST(the_suspects_stack_has_the_frames_and_numbers_of_the_report) {
    stage_job("7", "deaths exits 3");
    const json_t *focus = json_object_get(data_in(shell(JOB "--html")), "focus");
    const char *rows = "";
    size_t index;
    const json_t *frame;
    json_array_foreach (json_object_get(focus, "frames"), index, frame)
        rows = format("%s#%lld %s\n", rows, member_integer(frame, "number"),
                      *member_text(frame, "function") ? member_text(frame, "function") : "??");
    assert_contains(rows, " main\n");
    assert_string_equal(rows, shell(JOB "| awk '/^  #/ { print $1, $2 }'"));
}

TEST(a_job_whose_name_ends_in_html_is_still_a_job) {
    stage_job("site.html", "deaths segv");
    assert_member(data_in(shell(JOB "--html site.html")), "name", "site.html.0");
    assert_int_equal(access("site.html", F_OK), -1);
}

TEST(from_a_terminal_it_makes_a_new_file_with_a_safe_name) {
    skip_unless(has_command("script"), "needs script");
    stage_job("../a b/$x", "deaths segv");
    const char *said = shell(IN_TERMINAL(JOB "--html"));
    assert_contains(said, "wrote the page to afterlog-job-.._a_b__x.0.html");
    assert_lacks(said, "<html");
    assert_string_equal(shell("stat -c %%a afterlog-job-*"), "600\n");
    shell("echo mine >afterlog-job-.._a_b__x.0.html");
    assert_contains(shell(IN_TERMINAL(JOB "--html")), "afterlog-job-.._a_b__x.0-2.html");
    assert_string_equal(shell("cat afterlog-job-.._a_b__x.0.html"), "mine\n");
    assert_member(data_in(shell("cat afterlog-job-*-2.html")), "cause", "crash");
}

TEST(what_goes_wrong_is_said_and_spoils_no_file) {
    stage_job("7", "deaths segv");
    shell("echo mine >a.html");
    assert_refused(run(JOB "--html --json"), 2, "--json does not go with --html");
    assert_refused(run(JOB "--json -o a.html"), 2, "--json does not go with --html");
    assert_refused(run(JOB "-o a.html 8"), 1, "no incident is of a job '8'");
    assert_refused(run(JOB "a.html"), 1, "no incident is of a job 'a.html'");
    assert_string_equal(shell("cat a.html"), "mine\n");
    assert_refused(run(JOB "-o a.html/b.html"), 1, "cannot write a.html/b.html: ");
    assert_refused(run(JOB "-o store"), 1, "cannot write store: it is not a regular file");
}

TEST(a_large_job_has_the_suspects_records_and_the_last_few_of_the_others) {
    stage_job("7", "deaths segv");
    staged_grow(4000);
    const json_t *data = data_in(shell(JOB "--html"));
    assert_int_equal(count_in(messages_of(data, STAGED_SUSPECT), ";"), 1000);
    assert_string_equal(messages_of(data, 3999),
                        "record 990;record 991;record 992;record 993;record 994;record 995;"
                        "record 996;record 997;record 998;record 999;");
}

TEST(long_messages_are_cut_and_cannot_swell_the_file) {
    stage_job("7", "deaths segv");
    char *message = format("%1000s", "");
    memset(message, '<', strlen(message));
    const char *lines = "";
    for (int i = 0; i < 100; i++)
        lines =
            format("%s2026-01-01T00:00:00.%09dZ\tinfo\t1\t\t\t\t\t%d%s\n", lines, i, i, message);
    staged_replace_log(0, lines);
    staged_grow(500);
    const char *page = shell(JOB "--html");
    assert_in_range(strlen(page), 5 * MIB, 6 * MIB + MIB / 4);
    const char *messages = messages_of(data_in(page), 499);
    assert_contains(messages, "<[...cut];99<");
}

TEST(busy_threads_do_not_crowd_out_the_one_that_failed) {
    stage_job("7", "deaths segv");
    staged_set(STAGED_SUSPECT, "tid", json_integer(1));
    staged_replace_log(STAGED_SUSPECT,
                       shell("seq 0 20000 | awk '{ printf \"2026-01-01T00:00:00.%%09dZ\\tinfo\\t"
                             "%%d\\t\\t\\t\\t\\tstep %%d\\n\", $1, $1 ? 2 : 1, $1 }'"));
    const char *messages = messages_of(data_in(shell(JOB "--html")), STAGED_SUSPECT);
    assert_contains(messages, "step 0;step 10002;");
    assert_int_equal(count_in(messages, ";"), 10000);
}

static const json_t *log_of(const json_t *data, int rank) {
    const json_t *log = json_array_get(json_object_get(data, "logs"), (size_t)rank);
    assert_number(log, "rank", rank);
    return log;
}

TEST(what_is_logged_after_the_failure_does_not_push_out_what_came_before) {
    stage_job("7", "deaths segv");
    staged_replace_log(0,
                       shell("seq 0 3999 | awk '{ printf \"%%d-01-01T00:00:00.%%09dZ\\tinfo\\t1\\t"
                             "\\t\\t\\t\\tstep %%d\\n\", $1 < 2000 ? 2001 : 2201, $1, $1 }'"));
    const json_t *data = data_in(shell(JOB "--html"));
    assert_true(starts_with(messages_of(data, 0), "step 1200;"));
    assert_contains(messages_of(data, 0), "step 1999;step 3800;");
    assert_number(log_of(data, 0), "total", 4000);
    assert_number(log_of(data, 0), "later_left_out", 1800);
}

TEST(a_rank_has_the_records_of_its_wrapper_and_of_each_incident_once) {
    start_collector();
    run("%s afterlog run -- sh -c 'echo from the wrapper; printing library_lines fails; "
        "deaths segv; exit $?'",
        as_rank("7", 0, 2, 0));
    run("%s logging logs_hostile_text; %s deaths segv", as_rank("7", 0, 2, 1),
        as_rank("7", 0, 2, 1));
    settle();
    const json_t *data = data_in(shell(JOB "--html"));
    assert_contains(messages_of(data, 0), "from the wrapper;");
    assert_contains(messages_of(data, 0), "record 999;");
    for (int rank = 0; rank < 2; rank++)
        assert_number(log_of(data, rank), "total",
                      count_in(shell("afterlog log --dir store --job --rank %d", rank), "\n"));
}

static void assert_hint_finds_every_record(const char *options) {
    const json_t *data = data_in(shell("afterlog job %s --html", options));
    assert_string_equal(shell("cd /; afterlog log --job %s%s 2>/dev/null | wc -l",
                              member_text(json_object_get(data, "moment"), "id"),
                              member_text(data, "store_options")),
                        "4000\n");
    assert_in_range(count_in(member_text(data, "store_options"), " --dir "), 1, 3);
}

TEST(the_hint_for_the_whole_log_works_from_any_folder) {
    stage_job("7", "deaths segv");
    shell("afterlog export --dir store -o \"it's a.tar.zst\" 2>&1");
    for (int rank = 0; rank < STAGED_SIZE - 1; rank++)
        shell("mkdir -p nodes/n%d/%u; cp -r %s nodes/n%d/%u", rank, geteuid(), staged_folder(rank),
              rank, geteuid());
    assert_hint_finds_every_record("--dir store");
    assert_hint_finds_every_record("--dir \"it's a.tar.zst\"");
    assert_hint_finds_every_record("--dir nodes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(each_way_to_name_a_file_gives_the_page_of_stdout_and_keeps_it_private),
        RIGGED(the_suspects_stack_has_the_frames_and_numbers_of_the_report),
        RIGGED(a_job_whose_name_ends_in_html_is_still_a_job),
        RIGGED(from_a_terminal_it_makes_a_new_file_with_a_safe_name),
        RIGGED(what_goes_wrong_is_said_and_spoils_no_file),
        RIGGED(a_large_job_has_the_suspects_records_and_the_last_few_of_the_others),
        RIGGED(long_messages_are_cut_and_cannot_swell_the_file),
        RIGGED(busy_threads_do_not_crowd_out_the_one_that_failed),
        RIGGED(what_is_logged_after_the_failure_does_not_push_out_what_came_before),
        RIGGED(a_rank_has_the_records_of_its_wrapper_and_of_each_incident_once),
        RIGGED(the_hint_for_the_whole_log_works_from_any_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
