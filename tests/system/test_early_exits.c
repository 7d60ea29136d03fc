/* Exits that look harmless, or tell nothing, by their code. MPI's are in heavy/test_mpi.c. */
#include <gnu/libc-version.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "shm/base/clock.h"
#include "tests/support/jobs.h"
#include "tests/support/rank_incidents.h"

#define PYTHON_SOURCES "$SOURCE/tests/programs/python"
#define RANKS_PY "python3 -B " PYTHON_SOURCES "/ranks.py "
#define TORCH_JOB "PYTHONPATH=" PYTHON_SOURCES "/stand_in MASTER_ADDR=n1 MASTER_PORT=1 "

static void prepare(void) {
    skip_unless(has_command("python3"), "Python is not installed");
    start_collector();
}

static const char *as_torch_rank(int rank, int size, const char *statements) {
    return format("env " TORCH_JOB
                  "TORCHELASTIC_RUN_ID=%4$s RANK=%1$d WORLD_SIZE=%2$d " PRELOADED RANKS_PY
                  "'join(%1$d, %2$d)' %3$s",
                  rank, size, statements, own_job());
}

static struct process *start_waiting(int rank, const char *then) {
    return await_waiting(start("%s", as_torch_rank(rank, 3, format("'wait()' %s", then))));
}

static void leave_as_rank_1(const char *before) {
    assert_exited(run("%s", as_torch_rank(1, 3, format("'print(\"no more data\")' %s", before))),
                  0);
    assert_string_equal(reasons_by_rank(), "");
}

static const json_t *assert_rank_1_is_saved(void) {
    const json_t *incident = incident_with("rank=1");
    assert_left_early(incident, "torch", 0);
    assert_non_null(frame_in(faulting_thread(incident), "exit"));
    assert_contains(as_text(records_of(incident)), "no more data");
    return incident;
}

static void assert_nothing_is_held(void) {
    shell("while ls -l /proc/%d/fd | grep -q 'afterlog-[0-9a-f]*-'; do sleep 0.01; done",
          rig.collector->pid);
}

TEST(ranks_that_never_destroy_their_group_leave_nothing) {
    prepare();
    struct process *other = start_waiting(0, "");
    leave_as_rank_1("");
    assert_exited(finish(other), 0);
    assert_string_equal(reasons_by_rank(), "");
    assert_nothing_is_held();
}

TEST(a_rank_that_has_left_is_saved_with_its_time_when_another_fails) {
    prepare();
    struct process *other = start_waiting(0, "'fail()'");
    leave_as_rank_1("");
    int64_t left_ns = clock_ns(CLOCK_REALTIME);
    assert_exited(finish(other), 1);
    assert_true(member_time_ns(assert_rank_1_is_saved(), "time") < left_ns);
    assert_nothing_is_held();
}

/* As a process is that takes long to free its memory. */
TEST(so_is_one_that_is_not_yet_gone) {
    prepare();
    struct process *other = start_waiting(0, "'fail()'");
    struct process *leaver = start_waiting(1, "'print(\"no more data\")'");
    int status;
    assert_int_equal(ptrace(PTRACE_SEIZE, leaver->pid, NULL, (long)PTRACE_O_TRACEEXIT), 0);
    proceed(leaver);
    assert_int_equal(waitpid(leaver->pid, &status, 0), leaver->pid);
    assert_exited(finish(other), 1);
    ptrace(PTRACE_DETACH, leaver->pid, NULL, NULL);
    assert_exited(finish(leaver), 0);
    assert_left_early(incident_with("rank=1 reason=exit"), "torch", 0);
}

TEST(one_that_ends_well_after_the_failure_is_only_a_peer) {
    prepare();
    struct process *survivor = start_waiting(1, "'import time; time.sleep(0.5)'");
    assert_exited(finish(start_waiting(0, "'fail()'")), 1);
    assert_exited(finish(survivor), 0);
    assert_string_equal(reasons_by_rank(), "0:crash 1:peer ");
}

TEST(one_that_destroyed_its_group_is_saved_too) {
    prepare();
    struct process *other = start_waiting(0, "");
    leave_as_rank_1("'dist.destroy_process_group()'");
    end_with(other, SIGKILL);
    assert_true(member_is_set(launch_of(assert_rank_1_is_saved()), "left"));
}

TEST(it_is_saved_when_another_is_terminated) {
    prepare();
    struct process *other = start_waiting(0, "");
    leave_as_rank_1("");
    end_with(other, SIGTERM);
    assert_rank_1_is_saved();
}

TEST(a_dump_of_the_job_names_it) {
    prepare();
    start_waiting(0, "");
    leave_as_rank_1("");
    const char *ids = shell("afterlog dump --job %s", own_job());
    assert_contains(ids, member_text(assert_rank_1_is_saved(), "id"));
}

TEST(it_is_saved_when_another_hangs) {
    prepare();
    struct process *other = await_ready(
        start("AFTERLOG_HANG_TIMEOUT=1s %s",
              as_torch_rank(0, 3,
                            "'print(\"ready\", flush=True)' "
                            "'import select\nwhile not select.select([0], [], [], 0.1)[0]: "
                            "print(\"step\")' 'input(); input()'")));
    leave_as_rank_1("");
    proceed(other);
    await_log("recorded nothing");
    assert_rank_1_is_saved();
}

TEST(a_failure_in_another_job_does_not_save_it) {
    prepare();
    start_waiting(0, "");
    leave_as_rank_1("");
    run("AFTERLOG_JOB=8 AFTERLOG_RANK=0 deaths segv");
    assert_string_equal(reasons_by_rank(), "0:crash ");
}

/* The other ranks are on other nodes, and `run` has a collector of its own. */
TEST(run_waits_for_it_when_the_launcher_fails) {
    skip_unless(has_command("python3"), "Python is not installed");
    shell("cat >launcher <<'END'\n%s\nexit 5\nEND",
          as_torch_rank(1, 3, "'print(\"no more data\")'"));
    assert_exited(run("afterlog run --dir store -- sh launcher"), 5);
    assert_rank_1_is_saved();
}

TEST(a_launcher_that_fails_after_all_its_ranks_have_ended_well_is_alone) {
    prepare();
    shell("cat >launcher <<'END'\n%s &\n%s\nwait; echo ready; read line; exit 5\nEND",
          as_torch_rank(0, 2, ""), as_torch_rank(1, 2, ""));
    struct process *launcher = await_ready(start("afterlog run -- sh launcher"));
    settle();
    assert_exited(finish(launcher), 5);
    assert_string_equal(reasons_by_rank(), "null:exit ");
}

/* The program is linked with a library that has the function, and runs with one that has not. */
static const json_t *run_with_older_library(const char *body) {
    shell("echo 'void write_restart(void) {}' | gcc -shared -fPIC -x c - -o libio.so; "
          "printf '#include <dlfcn.h>\\n#include <stdlib.h>\\nvoid write_restart(void);\\n"
          "int main(void) { dlsym(0, \"optional\"); %s }' | "
          "gcc -x c - -o solver -L. -lio -ldl -Wl,-rpath,$PWD,-z,lazy",
          body);
    shell("echo 'int other;' | gcc -shared -fPIC -x c - -o libio.so");
    assert_exited(run("afterlog run --dir store -- ./solver"), 127);
    return only_incident();
}

TEST(a_missing_symbol_is_the_message) {
    const json_t *incident = run_with_older_library("write_restart();");
    /* Later loaders keep their errors to themselves. */
    if (strverscmp(gnu_get_libc_version(), "2.37") >= 0)
        assert_contains(member_json(incident, "notes"), "the dynamic loader");
    else
        assert_member(incident, "message",
                      "symbol lookup error: ./solver: undefined symbol: write_restart");
}

TEST(a_symbol_that_dlsym_has_missed_explains_no_exit) {
    const json_t *incident = run_with_older_library("exit(127);");
    assert_member(incident, "message", "");
    assert_lacks(member_json(incident, "notes"), "loader");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(ranks_that_never_destroy_their_group_leave_nothing),
        RIGGED(a_rank_that_has_left_is_saved_with_its_time_when_another_fails),
        RIGGED(so_is_one_that_is_not_yet_gone),
        RIGGED(one_that_ends_well_after_the_failure_is_only_a_peer),
        RIGGED(one_that_destroyed_its_group_is_saved_too),
        RIGGED(it_is_saved_when_another_is_terminated),
        RIGGED(a_dump_of_the_job_names_it),
        RIGGED(it_is_saved_when_another_hangs),
        RIGGED(a_failure_in_another_job_does_not_save_it),
        RIGGED(run_waits_for_it_when_the_launcher_fails),
        RIGGED(a_launcher_that_fails_after_all_its_ranks_have_ended_well_is_alone),
        RIGGED(a_missing_symbol_is_the_message),
        RIGGED(a_symbol_that_dlsym_has_missed_explains_no_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
