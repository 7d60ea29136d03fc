/* No output of any verb shows a secret, unless it is asked to; the store keeps it. */
#include <signal.h>

#include "collectord/model/format.h"
#include "tests/support/ranks.h"
#include "tests/support/secrets.h"

#define SECRET FAKE_20
#define LEAKS "NCCL_API_KEY=" SECRET " AFTERLOG_TRACE=all AFTERLOG_CONSOLE=off "
#define ALL_FILES_OF(folder) "find " folder " -type f -exec zstdcat -f {} + | tr -d '\\0'"

static const char *const readers[] = {
    "list",  "list --json", "list -F command",  "show",         "show --all",       "show --json",
    "job",   "job --json",  "job --html",       "log",          "log --json",       "log --job",
    "trace", "trace --csv", "trace --markdown", "trace --json", "trace --timeline",
};

static void build_program(void) {
    shell("gcc -g -I$SOURCE/libclient/include $SOURCE/tests/programs/leaks.c -o leaks "
          "-L$BUILD/lib -Wl,-rpath,$BUILD/lib -lafterlog");
}

static void store_incident(void) {
    build_program();
    start_collector_with("", "[store]\nenvironment = NCCL_*\n");
    assert_died_of(run(LEAKS "%s ./leaks --token " SECRET, as_rank("7", 0, 1, 0)), SIGABRT);
    assert_int_equal(settle(), 0);
}

static void assert_masked(const char *text) {
    assert_lacks(text, "aB3dE5");
    assert_lacks(text, "in_the_source");
    assert_contains(text, "redacted");
}

static void assert_readers_mask(const char *options, const char *remark) {
    for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
        const char *output = shell("afterlog %s %s 2>&1", readers[i], options);
        assert_masked(output);
        assert_contains(output, remark);
    }
}

TEST(every_verb_masks_and_says_so_unless_it_is_told_not_to) {
    store_incident();
    assert_readers_mask("", " masked; --no-redact");
    assert_contains(shell("afterlog show --all"), "NCCL_API_KEY=[redacted]");
    assert_contains(shell("afterlog log"), "max_tokens=512 {\"password\": \"[redacted]\"}");
    assert_contains(shell("afterlog list 2>&1"), "1 secret was masked");
    const char *report = shell("afterlog show --all");
    assert_contains(report, format("\n%zu secrets were masked", count_in(report, "[redacted]")));
    for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
        const char *output = shell("afterlog %s --no-redact 2>&1", readers[i]);
        assert_contains(output, SECRET);
        assert_lacks(output, "redacted");
    }
}

TEST(no_file_of_an_archive_has_a_secret_and_every_verb_opens_it) {
    skip_unless(has_command("zstdcat"), "needs zstdcat");
    store_incident();
    const char *said = shell("afterlog export -o job.tar 2>&1; mkdir copy; tar xf job.tar -C copy");
    const char *files = shell(ALL_FILES_OF("copy"));
    assert_masked(files);
    assert_contains(files, "lr: 0.1\napi_key: [redacted]\n");
    size_t count = count_in(files, "[redacted]") + count_in(files, "password=****");
    assert_contains(said, format("%zu secrets were masked in the archive", count));
    assert_string_equal(shell("cat copy/*/*/attachments/region.bin | wc -c"), "256\n");
    assert_contains(shell("afterlog show -D job.tar"), "settings.yaml in job.tar (28 bytes)");
    assert_contains(shell("afterlog show -D job.tar --no-redact"),
                    format("Exported with secrets masked: %zu", count));
    assert_readers_mask("-D job.tar", "`afterlog export`");
    shell("afterlog export -D job.tar | cmp - job.tar");

    shell("mkdir whole; afterlog export --no-redact | tar xf - -C whole; "
          "diff -r -x '.*' store whole");
    assert_contains(shell(ALL_FILES_OF("store")), "api_key: " SECRET);
}

TEST(a_damaged_log_is_exported_only_as_far_as_it_was_searched) {
    skip_unless(has_command("zstdcat"), "needs zstdcat");
    make_incident((struct made_incident){
        "store", 0, 1, .log = format("%stoken=" SECRET "\n", log_line(1, "info", 1, "whole"))});
    assert_exited(run("afterlog export -D store -o job.tar"), 1);
    const char *log = shell("tar xOf job.tar --wildcards '*/" LOG_FILE "' | zstdcat");
    assert_contains(log, "whole");
    assert_lacks(log, SECRET);
}

TEST(the_report_and_the_verdict_of_run_are_masked) {
    build_program();
    const char *const places[] = {"", as_rank("7", 0, 2, 0)};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        const struct process *process =
            run(LEAKS "%s afterlog run --dir store -- ./leaks --token " SECRET, places[i]);
        const char *report = strstr(process->err.text, i ? "Verdict" : "Crashed");
        assert_non_null(report);
        assert_masked(report);
        assert_int_equal(count_in(report, "secrets were masked"), 1);
    }
}

TEST(a_running_process_is_masked_and_the_collectors_log_has_nothing_to_mask) {
    build_program();
    start_collector();
    struct process *process = await_ready(start(LEAKS "./leaks --token " SECRET));
    assert_masked(shell("afterlog tail %d", process->pid));
    assert_contains(shell("afterlog tail --no-redact %d", process->pid), SECRET);
    finish(process);
    await_log("saved incident");
    assert_lacks(rig.collector->err.text, SECRET);
}

TEST(a_secret_that_the_recorder_has_cut_is_masked) {
    /* The command line has 1503 bytes, which end inside the token. */
    run("afterlog run --dir store -- deaths segv %01478d hf_" FAKE_40, 0);
    assert_contains(shell("afterlog list -D store --no-redact"), "0 hf_aB3dE5");
    assert_contains(shell("afterlog list -D store"), "0 [redacted]...\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(every_verb_masks_and_says_so_unless_it_is_told_not_to),
        RIGGED(no_file_of_an_archive_has_a_secret_and_every_verb_opens_it),
        RIGGED(a_damaged_log_is_exported_only_as_far_as_it_was_searched),
        RIGGED(the_report_and_the_verdict_of_run_are_masked),
        RIGGED(a_running_process_is_masked_and_the_collectors_log_has_nothing_to_mask),
        RIGGED(a_secret_that_the_recorder_has_cut_is_masked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
