/* What is saved of a rank besides its own stack: its children, and that it was stopped. */
#include <signal.h>
#include <sys/ptrace.h>

#include "tests/support/jobs.h"
#include "tests/support/rank_incidents.h"
#include "tests/support/ranks.h"

static const char *in_job(int rank) {
    return as_rank(own_job(), 0, 4, rank);
}

static struct process *start_with_forks(int rank, int count) {
    return await_waiting(start("%s " PRELOADED "unmodified keeps_forks %d", in_job(rank), count));
}

static size_t count_with(const char *matches) {
    settle();
    return count_in(shell("afterlog list --json --dir store %s", matches), "\n");
}

/* One that has printed, one that has not, and a silent child of that one. */
static void assert_forks_are_saved(const struct process *rank, const char *reason) {
    const json_t *list = incidents();
    size_t forks = 0;
    size_t records = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *incident = incident_at(list, i);
        if (strcmp(member_text(incident, "command"), "unmodified keeps_forks 2") != 0)
            continue;
        bool is_fork = member_integer(incident, "pid") != rank->pid;
        assert_member(incident, "reason", reason);
        assert_number(incident, "rank", 0);
        assert_int_equal(member_is_set(launch_of(incident), "child"), is_fork);
        assert_member(incident, "role", is_fork ? "worker" : "main");
        assert_non_null(frame_in_any_thread(incident, is_fork ? "idle_as_fork" : "wait_for_test"));
        forks += is_fork;
        records += is_fork ? (size_t)member_integer(incident, "records") : 0;
    }
    assert_int_equal(forks, 3);
    assert_int_equal(records, 1);
}

TEST(a_peer_is_copied_with_its_forks_before_the_failing_rank_ends) {
    start_collector();
    struct process *peer = start_with_forks(0, 2);
    assert_exited(run("%s deaths exits 3", in_job(1)), 3);
    /* As a launcher would. */
    assert_exited(finish(peer), 0);
    assert_forks_are_saved(peer, "peer");
}

TEST(a_dump_of_a_job_has_the_forks_and_that_of_a_process_has_not) {
    start_collector();
    struct process *rank = start_with_forks(0, 2);
    assert_int_equal(count_in(shell("afterlog dump --job %s", own_job()), "\n"), 4);
    assert_forks_are_saved(rank, "request");
    shell("afterlog dump %d", rank->pid);
    assert_int_equal(count_with(""), 5);
}

TEST(a_hang_has_the_forks) {
    start_collector();
    struct process *rank = await_waiting(
        start("%s AFTERLOG_HANG_TIMEOUT=2s " PRELOADED "unmodified keeps_forks 2", in_job(0)));
    await_log("recorded nothing");
    assert_forks_are_saved(rank, "hang");
}

TEST(a_silent_python_worker_has_its_line) {
    skip_unless(has_command("python3"), "Python is not installed");
    start_collector();
    shell("cat >train.py <<'END'\n"
          "import multiprocessing, os, sys\n"
          "def read_shard():\n"
          "    started.set(); os.read(os.pipe()[0], 1)\n"
          "context = multiprocessing.get_context('fork')\n"
          "started = context.Event()\n"
          "context.Process(target=read_shard, daemon=True).start()\n"
          "started.wait(); print('ready', flush=True); sys.stdin.readline()\n"
          "END");
    await_waiting(start("%s " PRELOADED "python3 train.py", in_job(0)));
    run("%s deaths segv", in_job(1));
    const json_t *list = incidents();
    size_t found = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *incident = incident_at(list, i);
        if (!member_is_set(launch_of(incident), "child"))
            continue;
        assert_number(frame_in_any_thread(incident, "read_shard"), "line", 3);
        found++;
    }
    assert_int_equal(found, 1);
}

TEST(of_hundreds_of_children_only_some_are_saved_and_the_rank_says_so) {
    start_collector();
    struct process *peer = start_with_forks(0, 200);
    assert_exited(run("%s deaths exits 3", in_job(1)), 3);
    const json_t *rank = incident_with(format("pid=%d", peer->pid));
    assert_non_null(frame_in_any_thread(rank, "wait_for_test"));
    assert_contains(member_json(rank, "notes"), "of its 200 children, at most 32 were saved");
    assert_in_range(count_with("reason=peer"), 2, 1 + 2 * 32);
}

static void assert_stays_stopped(const struct process *process) {
    shell("until grep -q '^State:.T' /proc/%d/status; do sleep 0.01; done", process->pid);
}

TEST(a_stopped_rank_is_marked_and_stays_stopped) {
    start_collector();
    await_waiting(start("%s deaths waits", in_job(0)));
    struct process *stopped = await_waiting(start("%s deaths waits", in_job(1)));
    suspend(stopped);
    shell("afterlog dump --job %s", own_job());
    assert_false(member_is_set(incident_with("rank=0"), "stopped"));
    assert_true(member_is_set(incident_with("rank=1"), "stopped"));
    assert_non_null(frame_in_any_thread(incident_with("rank=1"), "wait_for_test"));
    assert_stays_stopped(stopped);
    kill(stopped->pid, SIGCONT);
    assert_exited(finish(stopped), 0);
}

TEST(a_rank_that_a_debugger_holds_is_marked) {
    start_collector();
    struct process *rank = await_waiting(start("%s deaths waits", in_job(0)));
    int status;
    assert_int_equal(ptrace(PTRACE_ATTACH, rank->pid, NULL, NULL), 0);
    assert_int_equal(waitpid(rank->pid, &status, 0), rank->pid);
    shell("afterlog dump --job %s", own_job());
    ptrace(PTRACE_DETACH, rank->pid, NULL, NULL);
    assert_true(member_is_set(only_incident(), "stopped"));
}

TEST(terminated_ranks_save_a_stopped_one_before_it_is_killed) {
    start_collector();
    struct process *running = await_waiting(start("%s deaths waits", in_job(0)));
    struct process *stopped = await_waiting(start("%s deaths waits", in_job(1)));
    suspend(stopped);
    kill(stopped->pid, SIGTERM);
    end_with(running, SIGTERM);
    end_with(stopped, SIGKILL);
    assert_false(member_is_set(incident_with("rank=0"), "stopped"));
    const json_t *copy = incident_with("rank=1 reason=peer");
    assert_true(member_is_set(copy, "stopped"));
    assert_non_null(frame_in_any_thread(copy, "wait_for_test"));
}

/* The collector looks once a second, and a hang is found later than that. */
TEST(a_rank_that_is_continued_only_to_be_terminated_is_marked) {
    start_collector();
    struct process *ranks[2];
    for (int rank = 0; rank < 2; rank++)
        ranks[rank] = await_waiting(start("%s deaths waits", in_job(rank)));
    suspend(ranks[1]);
    await_waiting(start("AFTERLOG_HANG_TIMEOUT=1200ms deaths waits"));
    await_log("recorded nothing");
    for (int rank = 0; rank < 2; rank++) {
        kill(ranks[rank]->pid, SIGCONT);
        kill(ranks[rank]->pid, SIGTERM);
    }
    for (int rank = 0; rank < 2; rank++) {
        assert_died_of(finish(ranks[rank]), SIGTERM);
        assert_int_equal(
            member_is_set(incident_with(format("rank=%d reason=terminated", rank)), "stopped"),
            rank);
    }
}

/* The script has ended when this returns. A program that starts as an orphan takes itself for the
 * rank, so the script waits for it. */
static pid_t leave_monitor(int code) {
    const struct process *script =
        run("%s " PRELOADED "sh -c 'sleep 100 >/dev/null 2>&1 & "
            "until grep -q \"(sleep) S\" /proc/$!/stat; do :; done; echo $!; exit %d'",
            in_job(0), code);
    pid_t pid = (pid_t)strtol(script->out.text, NULL, 10);
    settle();
    return pid;
}

static void end_from_outside(pid_t pid, int signal) {
    /* By no ancestor of it, as Slurm's daemon is to an orphan. */
    shell("kill -%1$d %2$d; while grep -qs ') [^Z]' /proc/%2$d/stat; do sleep 0.01; done", signal,
          pid);
}

TEST(what_a_script_leaves_running_is_no_incident_if_it_has_ended_well) {
    start_collector();
    end_from_outside(leave_monitor(0), SIGTERM);
    end_from_outside(leave_monitor(0), SIGKILL);
    assert_string_equal(reasons_by_rank(), "");
    end_from_outside(leave_monitor(0), SIGSEGV);
    assert_string_equal(reasons_by_rank(), "0:crash ");
    end_from_outside(leave_monitor(3), SIGTERM);
    assert_string_equal(reasons_by_rank(), "0:crash 0:exit 0:terminated ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_peer_is_copied_with_its_forks_before_the_failing_rank_ends),
        RIGGED(a_dump_of_a_job_has_the_forks_and_that_of_a_process_has_not),
        RIGGED(a_hang_has_the_forks),
        RIGGED(a_silent_python_worker_has_its_line),
        RIGGED(of_hundreds_of_children_only_some_are_saved_and_the_rank_says_so),
        RIGGED(a_stopped_rank_is_marked_and_stays_stopped),
        RIGGED(a_rank_that_a_debugger_holds_is_marked),
        RIGGED(terminated_ranks_save_a_stopped_one_before_it_is_killed),
        RIGGED(a_rank_that_is_continued_only_to_be_terminated_is_marked),
        RIGGED(what_a_script_leaves_running_is_no_incident_if_it_has_ended_well),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
