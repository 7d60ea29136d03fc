/* Programs behind scripts: whose failure heads the report, and whose is passed over. */
#include <signal.h>

#include "tests/support/jobs.h"
#include "tests/support/ranks.h"
#include "tests/support/rig.h"

#define RUN "afterlog run --dir store -- "
#define PROBE "python3 -c 'import apex' || true"

static const json_t *bare_show(void) {
    return json_array_get(json_lines(shell("afterlog show --json --dir store")), 0);
}

static const struct process *run_script(const char *shell_name, const char *script) {
    shell("rm -rf store; cat >job.sh <<'END'\n%s\nEND", script);
    return run(RUN "%s job.sh", shell_name);
}

static void assert_is_headed_by(const struct process *process, const char *command) {
    assert_contains(process->err.text, format("  $ %s", command));
    assert_contains(member_text(bare_show(), "command"), command);
}

TEST(a_program_whose_script_passes_its_failure_up_heads_the_report) {
    static const char *const scripts[] = {
        "unmodified exits 3; exit $?",
        "set -e; unmodified exits 3; echo never",
        "unmodified exits 3 || { echo failed; exit 1; }",
        "unmodified exits 3; code=$?; env true; grep -q x /dev/null; exit $code",
        "trap 'rm -f scratch' EXIT; (cd /; unmodified exits 3; exit $?); exit $?",
        "(unmodified exits 3; code=$?; echo failed; exit $code); exit $?",
        "sh -c 'sh -c \"unmodified exits 3; exit\"; exit'; exit",
        "env false; unmodified exits 3 || exit 1",
        "printf '3\\n0\\n' | xargs -n 1 unmodified exits; exit",
        "echo a | xargs unmodified exits 3; exit"};
    for (size_t i = 0; i < 2 * ARRAY_SIZE(scripts); i++) {
        const struct process *process = run_script(i % 2 ? "bash" : "sh", scripts[i / 2]);
        assert_is_headed_by(process, "unmodified exits 3");
        assert_contains(process->err.text, "passed that failure up");
        assert_lacks(process->err.text, "more incident");
        assert_faulted_at(bare_show(), "exits", "unmodified.c", "exit");
    }
    assert_is_headed_by(run_script("bash", "set -o pipefail; unmodified exits 3 | cat"),
                        "unmodified exits 3");
    assert_int_equal(count_segments(), 0);
}

TEST(its_records_are_kept_and_the_scripts_incident_points_to_it) {
    run_script("bash", "sh -c 'echo loss is nan; exit 3'; exit");
    assert_contains(shell("afterlog log --dir store"), "loss is nan");
    const json_t *script = newest_incident(2);
    assert_member(script, "role", "main");
    assert_member(script, "failed_child", member_text(bare_show(), "id"));
    assert_contains(shell("afterlog show --dir store %s", member_text(script, "id")),
                    member_text(bare_show(), "id"));
}

TEST(what_it_piped_elsewhere_stays_out_of_the_jobs_log) {
    const struct process *process =
        run_script("bash", "set -o pipefail; unmodified segv | sha256sum");
    assert_lacks(process->err.text, "record 999");
    assert_contains(process->err.text, "1001 more of its redirected stdout");
    assert_contains(shell("afterlog show --dir store"), "record 999");
}

TEST(a_failure_that_the_script_went_on_from_is_no_incident) {
    static const char *const scripts[] = {"unmodified exits 3; env true; exit 5",
                                          "sh -c 'unmodified exits 3; true'; exit 5",
                                          "mkfifo in; cat in & exec 3>in; kill $!; wait; exit 5"};
    for (size_t i = 0; i < ARRAY_SIZE(scripts); i++) {
        assert_is_headed_by(run_script("bash", scripts[i]), "bash job.sh");
        assert_number(only_incident(), "exit_code", 5);
    }
    assert_exited(run_script("bash", "for i in $(seq 300); do env false; done; true"), 0);
    assert_string_equal(as_text(incidents()), "[]");
}

TEST(a_program_that_timeout_ends_has_its_stack) {
    static const char *const scripts[] = {"timeout 1 unmodified waits <>in; exit",
                                          "timeout 1 bash -c 'unmodified waits; exit' <>in; exit"};
    shell("mkfifo in");
    for (size_t i = 0; i < ARRAY_SIZE(scripts); i++) {
        const struct process *process = run_script("bash", scripts[i]);
        assert_exited(process, 124);
        assert_is_headed_by(process, "unmodified waits");
        assert_non_null(frame_in(faulting_thread(bare_show()), "wait_for_test"));
    }
    static const char *const signals[] = {"INT", "KILL"};
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        assert_is_headed_by(
            run_script("bash", format("timeout -s %s 1 unmodified waits <>in; exit", signals[i])),
            "unmodified waits");
    assert_exited(run_script("bash", "timeout 0.2 bash -c 'unmodified waits; exit' <>in || true"),
                  0);
    assert_string_equal(as_text(incidents()), "[]");
}

TEST(of_many_children_side_by_side_the_first_to_fail_is_kept) {
    const struct process *process = run_script(
        "bash", "mkfifo up go; exec 3<>up 4<>go; for i in $(seq 20); do sh -c 'echo >&3; read x "
                "<&4; exit 1' & done;"
                "head -n 20 <&3; sh -c 'echo culprit; exit 1'; yes | head -n 20 >&4; wait; exit 1");
    assert_contains(process->err.text, "stdout  culprit");
}

TEST(a_crash_heads_the_report_only_if_the_script_did_not_go_on) {
    assert_is_headed_by(run_script("bash", "unmodified segv >/dev/null; exit"), "unmodified segv");
    const struct process *process =
        run_script("bash", "unmodified segv >/dev/null; unmodified exits 3; exit");
    assert_is_headed_by(process, "unmodified exits 3");
    assert_contains(process->err.text, "1 more incident;");
}

TEST(a_python_probe_heads_no_later_report) {
    skip_unless(has_command("python3"), "needs python3");
    assert_is_headed_by(run_script("bash", PROBE "; sh -c 'echo bad; exit 1'; exit"), "sh -c");
    assert_is_headed_by(run_script("bash", PROBE "; env true; exit 2"), "bash job.sh");
    run_script("bash", "python3 -c '1/0'; code=$?; grep -q nan /dev/null; exit $code");
    assert_contains(member_text(bare_show(), "message"), "ZeroDivisionError");
    run_script("bash", PROBE "; python3 -c 'raise ValueError(7)'; exit");
    assert_member(bare_show(), "message", "ValueError: 7");
}

TEST(an_exception_is_its_own_cause_unless_it_tells_of_the_child) {
    skip_unless(has_command("python3"), "needs python3");
    assert_is_headed_by(run(RUN "python3 -c 'import subprocess; subprocess.run(\"unmodified exits "
                                "3\".split(), check=True)'"),
                        "unmodified exits 3");
    run(RUN "python3 -c 'import subprocess; subprocess.run(\"unmodified exits 3\".split()); raise "
            "KeyError'");
    assert_member(bare_show(), "message", "KeyError");
    run(RUN "python3 -c 'import os; os.system(\"exit 1\"); raise KeyError(\"expected 1 shard\")'");
    assert_contains(member_text(bare_show(), "message"), "KeyError");
    run(RUN "python3 -c 'import os; os.system(\"exit 128\"); exit(\"no config\")'");
    assert_contains(member_text(bare_show(), "command"), "no config");
}

TEST(a_ranks_probe_stops_no_peer_and_is_not_the_verdict) {
    skip_unless(has_command("python3"), "needs python3");
    start_collector();
    struct process *peer =
        await_ready(start("%s " PRELOADED "unmodified waits", as_rank("7", 0, 3, 0)));
    struct process *prober = await_ready(start(
        "%s " PRELOADED "bash -c \"" PROBE "; unmodified waits; exit\"", as_rank("7", 0, 3, 1)));
    assert_string_equal(reasons_by_rank(), "1:crash ");
    assert_exited(run("%s " PRELOADED "bash -c 'unmodified exits 3; exit'", as_rank("7", 0, 3, 2)),
                  3);
    end_with(peer, SIGTERM);
    finish(prober);
    const json_t *verdict = verdict_of("7");
    assert_verdict(verdict, "exit", "[2]");
    assert_member(json_object_get(verdict, "suspect"), "function", "exits");
    assert_non_null(frame_in(group_of(verdict, 1), "wait_for_test"));
    assert_member(bare_show(), "id", member_text(json_object_get(verdict, "suspect"), "id"));
}

TEST(a_failure_is_passed_up_on_an_old_kernel_too) {
    start_collector_with("deny exit_info,pidfd", "");
    shell("mkfifo in");
    run("afterlog run -- bash -c 'unmodified exits 3; exit'");
    assert_faulted_at(bare_show(), "exits", "unmodified.c", "exit");
    run("afterlog run -- bash -c 'timeout 1 unmodified waits <>in; exit'");
    assert_member(bare_show(), "signal", "SIGTERM");
}

TEST(a_bare_show_still_means_a_dump_that_was_just_asked_for) {
    start_collector();
    run("deaths segv");
    struct process *process = await_ready(start(PRELOADED "unmodified waits"));
    shell("afterlog dump %d", process->pid);
    assert_member(bare_show(), "reason", "request");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_program_whose_script_passes_its_failure_up_heads_the_report),
        RIGGED(its_records_are_kept_and_the_scripts_incident_points_to_it),
        RIGGED(what_it_piped_elsewhere_stays_out_of_the_jobs_log),
        RIGGED(a_failure_that_the_script_went_on_from_is_no_incident),
        RIGGED(a_program_that_timeout_ends_has_its_stack),
        RIGGED(of_many_children_side_by_side_the_first_to_fail_is_kept),
        RIGGED(a_crash_heads_the_report_only_if_the_script_did_not_go_on),
        RIGGED(a_python_probe_heads_no_later_report),
        RIGGED(an_exception_is_its_own_cause_unless_it_tells_of_the_child),
        RIGGED(a_ranks_probe_stops_no_peer_and_is_not_the_verdict),
        RIGGED(a_failure_is_passed_up_on_an_old_kernel_too),
        RIGGED(a_bare_show_still_means_a_dump_that_was_just_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
