/* What a script redirects or captures is data, and what it sends to a log is still recorded. */
#include "shm/job/job_output.h"
#include "tests/support/rig.h"

/* A recorded line that says "seen" saves an incident, which has the line as its last record. */
#define RUN "afterlog run -q --dir store --error-on seen -- "
/* A command that is no builtin. */
#define SAY "/bin/echo "

enum outcome {
    UNRECORDED,
    REDIRECTED,
    PRINTED,
};

static const char *const shells[] = {"bash", "dash"};

static enum outcome outcome_of(const char *interpreter, const char *script) {
    FILE *file = fopen("script", "we");
    assert_non_null(file);
    fprintf(file, "%s\ntrue\n", script);
    assert_int_equal(fclose(file), 0);
    shell("rm -rf store; " RUN "%s script", interpreter);
    const json_t *records =
        json_lines(run("afterlog log --dir store --json --no-redact --grep seen")->out.text);
    if (!json_array_size(records))
        return UNRECORDED;
    return strstr(member_text(json_array_get(records, 0), "function"), REDIRECTED_MARK) ? REDIRECTED
                                                                                        : PRINTED;
}

static void assert_outcomes(enum outcome expected, const char *const *scripts) {
    for (; *scripts; scripts++) {
        for (size_t i = 0; i < ARRAY_SIZE(shells); i++) {
            enum outcome outcome =
                has_command(shells[i]) ? outcome_of(shells[i], *scripts) : expected;
            if (outcome != expected)
                fail_msg("outcome %d, not %d, in %s: %s", outcome, expected, shells[i], *scripts);
        }
    }
}

#define ASSERT_OUTCOMES(expected, ...) \
    assert_outcomes(expected, (const char *const[]){__VA_ARGS__, NULL})

TEST(what_builtins_and_subshells_redirect_or_capture_is_not_recorded) {
    ASSERT_OUTCOMES(UNRECORDED, "echo first; echo seen >>file; echo last",
                    "printf seen >file; echo", "echo seen >file 2>&1", "echo seen 2>file >&2",
                    "x=$(echo seen)", "x=$(echo seen 2>&1)", "echo seen | sha256sum",
                    "echo seen 2>&1 | sha256sum", "(echo seen) >file 2>&1",
                    "(exec >file 2>&1; echo seen)", "f() { echo seen >&2; }; f >file 2>&1",
                    "{ for i in $(seq 20); do echo >$i; done; echo seen; } >file 2>&1",
                    "read x <<END\nseen\nEND", "exec 3>file; echo seen >&3",
                    "exec 3>&1 >file; echo seen; exec >&3", "exec >log 2>&1; echo seen >>file 2>&1",
                    "echo seen >file 2>&1 & wait");
}

TEST(a_commands_result_is_not_recorded) {
    ASSERT_OUTCOMES(
        UNRECORDED, SAY "seen >file", SAY "seen >file 2>/dev/null", "cat >file <<END\nseen\nEND",
        /* The loop lets the shell begin to read, however loaded the machine is. */
        "x=$(sh -c 'until grep -q \"^State:.S\" /proc/$0/status; do :; done; echo seen' $$; true)");
}

TEST(what_python_captures_is_not_recorded) {
    skip_unless(has_command("python3"), "Python is not installed");
    assert_int_equal(outcome_of("sh",
                                "python3 -c 'import subprocess; subprocess.check_output([\"sh\", "
                                "\"-c\", \"until grep -q ^State:.S /proc/$PPID/status; do :; done; "
                                "echo seen\"])'"),
                     UNRECORDED);
    assert_int_equal(outcome_of("sh", "python3 -c 'print(\"seen\")' >file"), UNRECORDED);
}

TEST(logs_are_recorded_and_marked_as_redirected) {
    ASSERT_OUTCOMES(REDIRECTED, SAY "seen >log 2>&1", SAY "seen >out 2>err", SAY "seen | tee log",
                    SAY "seen 2>&1 | tee log", SAY "seen >/dev/null",
                    SAY "n1:42:43 [0] NCCL INFO seen >log 2>&1", "ls seen 2>err || true",
                    "exec >log 2>&1; echo seen", "exec >log 2>&1; (echo seen)",
                    "exec >out 2>err; echo data >file; echo seen", "exec >log 2>&1; " SAY "seen",
                    "exec " SAY "seen >file");
}

TEST(python_may_move_its_own_output) {
    skip_unless(has_command("python3"), "Python is not installed");
    assert_int_equal(outcome_of("sh", "python3 -c 'print(\"seen\")' >log 2>&1"), REDIRECTED);
    assert_int_equal(
        outcome_of("sh",
                   "python3 -c 'import os\nif os.fork(): os.wait()\nelse: "
                   "os.dup2(os.open(\"out\", os.O_CREAT | os.O_WRONLY), 1); print(\"seen\")'"),
        REDIRECTED);
}

TEST(the_jobs_own_output_is_recorded_as_before) {
    ASSERT_OUTCOMES(PRINTED, "echo data >file; echo seen", "echo seen >&2",
                    "echo seen >/dev/stderr", "x=$(echo seen >&2)", "(echo seen)", SAY "seen",
                    "exec 3>&1; x=$(" SAY "seen >&3)");
}

TEST(a_launchers_pipe_is_the_output_of_its_rank_and_of_that_ranks_children) {
    ASSERT_OUTCOMES(PRINTED, "x=$(PMI_RANK=0 " SAY "seen; true)",
                    "x=$(PMI_RANK=0 bash -c '" SAY "seen; true'; true)");
    ASSERT_OUTCOMES(UNRECORDED, "x=$(PMI_RANK=0 bash -c 'echo seen >file'; true)");
    ASSERT_OUTCOMES(REDIRECTED, "PMI_RANK=0 bash -c 'exec " SAY "seen >out.0' | cat");
}

TEST(a_failing_script_does_not_print_what_it_wrote_to_a_file) {
    const struct process *process = run("TOKEN=hunter2 afterlog run --dir store -- bash -c 'echo "
                                        "start; echo \"word $TOKEN\" >>file; exit 1'");
    assert_contains(process->err.text, "stdout  start");
    assert_lacks(process->err.text, "hunter2");
    assert_string_equal(shell("cat file"), "word hunter2\n");
}

TEST(data_that_looks_like_a_quiet_line_is_not_hidden) {
    shell("afterlog run --dir store --quiet-below warn -- sh -c 'echo n1:42:43 [0] NCCL INFO x "
          ">file'");
    assert_contains(shell("cat file"), "NCCL INFO");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(what_builtins_and_subshells_redirect_or_capture_is_not_recorded),
        RIGGED(a_commands_result_is_not_recorded),
        RIGGED(what_python_captures_is_not_recorded),
        RIGGED(logs_are_recorded_and_marked_as_redirected),
        RIGGED(python_may_move_its_own_output),
        RIGGED(the_jobs_own_output_is_recorded_as_before),
        RIGGED(a_launchers_pipe_is_the_output_of_its_rank_and_of_that_ranks_children),
        RIGGED(a_failing_script_does_not_print_what_it_wrote_to_a_file),
        RIGGED(data_that_looks_like_a_quiet_line_is_not_hidden),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
