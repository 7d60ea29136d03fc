/* Peers, hangs and verdicts, with the test as the launcher. */
#include <signal.h>

#include "tests/support/jobs.h"
#include "tests/support/ranks.h"

#define RANKS 4

/* Its number is this test's own, since `dump --job` looks at every process. */
static const char *job_number(void) {
    return format("%d", getpid());
}

static const char *in_job(int rank) {
    return as_rank(job_number(), 0, RANKS, rank);
}

static struct process *start_rank(int rank, const char *command) {
    struct process *process = start("%s %s", in_job(rank), command);
    return strstr(command, "logs_forever") ? await_ready(process) : await_waiting(process);
}

/* Rank 2 runs `odd_one`. */
static void start_job(struct process **ranks, const char *odd_one) {
    for (int rank = 0; rank < RANKS; rank++)
        ranks[rank] = start_rank(rank, rank == 2 ? odd_one : "deaths waits");
    settle();
}

static void end_others(struct process **ranks, int signal) {
    for (int rank = 0; rank < RANKS; rank++)
        if (rank != 2)
            end_with(ranks[rank], signal);
}

TEST(peers_are_copied_before_the_failing_rank_ends) {
    static const char *const endings[][2] = {{"segv", "crash"}, {"exit", "exit"}};
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        struct process *ranks[RANKS];
        shell("rm -rf store/*/*");
        start_job(ranks, format("deaths waits %s", endings[i][0]));
        finish(ranks[2]);
        end_others(ranks, i ? SIGTERM : SIGKILL);
        assert_string_equal(reasons_by_rank(), format("0:peer 1:peer 2:%s 3:peer ", endings[i][1]));
        assert_string_equal(ranks[0]->err.text, "");

        const json_t *verdict = verdict_of("");
        assert_verdict(verdict, endings[i][1], "[2]");
        assert_member(verdict, "job", job_number());
        assert_string_equal(member_json(group_of(verdict, 0), "ranks"), "[0, 1, 3]");
        assert_non_null(frame_in(group_of(verdict, 0), "wait_for_test"));
        assert_numbered_records(group_of(verdict, 0), 1000);
    }
    assert_contains(
        shell("afterlog show --dir store %s", member_text(group_of(verdict_of(""), 0), "id")),
        "Saved because rank 2 failed");
}

TEST(what_a_peer_logs_after_it_was_saved_is_not_lost) {
    start_collector();
    struct process *peer = tell(start("%s obeys", in_job(0)), "log 3");
    run("%s deaths segv", in_job(2));
    settle();
    end_with(tell(peer, "log 2"), SIGTERM);
    assert_string_equal(reasons_by_rank(), "0:peer 0:peer 2:crash ");
    const json_t *last = incident_at(incidents(), 2);
    assert_member(last, "signal", "SIGTERM");
    assert_numbered_records(last, 5);
}

TEST(the_first_of_ranks_that_were_killed_is_known_though_the_collector_slept) {
    start_collector();
    for (int first = 0; first < RANKS; first++) {
        struct process *ranks[RANKS];
        shell("rm -rf store/*/*");
        for (int rank = 0; rank < RANKS; rank++)
            ranks[rank] =
                await_waiting(start("AFTERLOG_JOB=j AFTERLOG_RANK=%d deaths waits", rank));
        settle();
        suspend(rig.collector);
        for (int i = 0; i < RANKS; i++)
            end_with(ranks[(first + 3 * i) % RANKS], SIGKILL);
        kill(rig.collector->pid, SIGCONT);
        assert_verdict(verdict_of("j"), "killed", format("[%d]", first));
    }
}

TEST(a_slurm_job_that_is_killed_all_at_once_has_no_suspect) {
    struct process *ranks[RANKS];
    start_collector();
    start_job(ranks, "deaths waits");
    suspend(rig.collector);
    end_with(ranks[2], SIGKILL);
    end_others(ranks, SIGKILL);
    kill(rig.collector->pid, SIGCONT);
    assert_verdict(verdict_of(""), "killed", "[]");
}

TEST(a_rank_that_left_no_incident_may_be_why_the_others_were_ended) {
    static const int signals[] = {SIGKILL, SIGTERM};
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        struct process *ranks[RANKS];
        shell("rm -rf store/*/*");
        for (int rank = 0; rank < RANKS; rank++)
            ranks[rank] =
                await_waiting(start("AFTERLOG_JOB=j AFTERLOG_RANK=%d deaths waits", rank));
        assert_exited(finish(ranks[2]), 0);
        settle();
        suspend(rig.collector);
        for (int rank = 0; rank < RANKS; rank++)
            if (rank != 2)
                kill(ranks[rank]->pid, signals[i]);
        if (signals[i] == SIGKILL)
            end_others(ranks, 0);
        kill(rig.collector->pid, SIGCONT);
        if (signals[i] == SIGTERM)
            end_others(ranks, 0);
        const json_t *verdict = verdict_of("j");
        assert_contains(member_json(verdict, "notes"), "may have ended first");
        assert_contains(member_text(verdict, "summary"), "by their launcher");
        assert_string_equal(member_json(verdict, "suspects"), "[]");
    }
}

TEST(other_jobs_steps_and_users_are_not_touched) {
    share_programs();
    start_collector();
    struct process *others[] = {
        await_waiting(start("%s SLURM_STEP_ID=1 deaths waits segv", in_job(0))),
        await_waiting(start("%s SLURM_RESTART_COUNT=1 deaths waits", in_job(0))),
        await_ready(start("%s " AS_ALICE "deaths-static waits", in_job(0))),
        await_waiting(start("deaths waits")),
    };
    run("%s deaths segv", in_job(2));
    assert_string_equal(reasons_by_rank(), "2:crash ");
    assert_contains(shell("afterlog job --dir store"), "Nothing is known of ranks 0-1,3\n");

    finish(others[0]);
    assert_verdict(verdict_of(job_number()), "crash", "[2]");
    assert_verdict(verdict_of(format("%s.1", job_number())), "crash", "[0]");
    assert_contains(
        shell("afterlog job --dir store %s", job_number()),
        format("Other steps or restarts with incidents: %s.1 (failed)\n", job_number()));
}

TEST(two_launches_of_one_name_are_two_jobs) {
    start_collector();
    for (int failing = 1; failing < 3; failing++) {
        /* Together, as a launcher starts them: the longest pause tells the launches apart. */
        struct process *peer = start("AFTERLOG_JOB=j AFTERLOG_RANK=0 deaths waits");
        struct process *odd = start("AFTERLOG_JOB=j AFTERLOG_RANK=%d deaths waits segv", failing);
        await_waiting(peer);
        finish(await_waiting(odd));
        finish(peer);
        assert_verdict(verdict_of("j"), "crash", format("[%d]", failing));
    }
    assert_verdict(verdict_of(member_text(json_array_get(incidents(), 0), "id")), "crash", "[1]");
}

TEST(a_program_behind_a_script_speaks_for_its_rank) {
    struct process *ranks[RANKS];
    start_collector();
    for (int rank = 0; rank < RANKS; rank++)
        ranks[rank] = start_rank(
            rank, format(PRELOADED "sh -c 'deaths waits %s; exit $?'", rank == 2 ? "segv" : ""));
    finish(ranks[2]);
    const json_t *verdict = verdict_of("");
    assert_verdict(verdict, "crash", "[2]");
    assert_number(json_object_get(verdict, "suspect"), "line", marked_line("scenario.h", "segv"));
    assert_string_equal(member_json(group_of(verdict, 0), "ranks"), "[0, 1, 3]");
    assert_non_null(frame_in(group_of(verdict, 0), "wait_for_test"));
}

TEST(a_child_that_its_rank_outlived_is_not_the_cause) {
    struct process *ranks[RANKS];
    start_collector();
    start_job(ranks, "deaths waits exit");
    run("%s deaths exits 1", in_job(0));
    assert_string_equal(reasons_by_rank(), "0:exit ");
    run("%s deaths segv", in_job(1));
    run("%s deaths segv", in_job(1));
    assert_string_equal(reasons_by_rank(), "0:exit 0:peer 1:crash 1:crash 2:peer 3:peer ");
    finish(ranks[2]);
    end_others(ranks, SIGKILL);
    assert_verdict(verdict_of(""), "exit", "[2]");
}

TEST(a_program_that_follows_another_is_its_rank_though_the_collector_slept) {
    start_collector();
    struct process *first = start_rank(2, "deaths waits");
    settle();
    start_rank(0, "deaths waits");
    suspend(rig.collector);
    struct process *second = start_rank(2, "deaths waits exit");
    finish(first);
    kill(rig.collector->pid, SIGCONT);
    settle();
    finish(second);
    assert_string_equal(reasons_by_rank(), "0:peer 2:exit ");
}

TEST(a_rank_that_closed_its_descriptors_long_ago_is_still_a_peer) {
    start_collector();
    struct process *peer = tell(start("%s obeys", in_job(0)), "log 1");
    settle();
    tell(peer, "close");
    /* By the time that this one is found, the closing is long ago. */
    await_waiting(start("AFTERLOG_HANG_TIMEOUT=2.5s deaths waits"));
    await_log("recorded nothing");
    struct process *victim = start_rank(2, "deaths waits");
    settle();
    end_with(victim, SIGKILL);
    assert_string_equal(reasons_by_rank(), "0:peer 2:killed null:hang ");
}

TEST(an_admin_can_turn_peers_off) {
    struct process *ranks[RANKS];
    start_collector_with("", "[store]\nreasons = crash killed");
    start_job(ranks, "deaths waits segv");
    finish(ranks[2]);
    end_others(ranks, SIGKILL);
    assert_string_equal(reasons_by_rank(), "0:killed 1:killed 2:crash 3:killed ");
    const json_t *verdict = verdict_of("");
    assert_verdict(verdict, "crash", "[2]");
    assert_member(group_of(verdict, 0), "state", "consequence");
}

TEST(a_rank_ends_on_time_though_the_collector_is_stopped) {
    start_collector_with("", "crash_timeout = 300ms");
    struct process *peer = start_rank(0, "deaths waits");
    suspend(rig.collector);
    assert_died_of(run("%s deaths segv", in_job(2)), SIGSEGV);
    assert_exited(run("%s deaths exits 3", in_job(1)), 3);
    kill(rig.collector->pid, SIGCONT);
    assert_verdict(verdict_of(""), "crash", "[2]");
    assert_exited(finish(peer), 0);
}

TEST(the_ranks_share_one_reading_of_the_debug_data) {
    shell("cp $BUILD/programs/deaths-static solver");
    auto_close int watch = watch_debug_data("solver");
    start_collector_with("", "[limits]\nmax_urgent_workers_per_user = 64");
    run("./solver segv");
    settle();
    size_t for_one = count_readings(watch);
    assert_true(for_one > 0);
    for (int rank = 1; rank < 12; rank++)
        await_waiting(start("AFTERLOG_JOB=j AFTERLOG_RANK=%d ./solver %s", rank,
                            rank % 2 ? "waits" : "idle_threads"));
    settle();
    run("AFTERLOG_JOB=j AFTERLOG_RANK=0 ./solver segv");
    const json_t *verdict = verdict_of("j");
    assert_int_equal(count_readings(watch), for_one);
    for (int rank = 1; rank < 12; rank++)
        assert_true(member_is_set(frame_in(group_of(verdict, rank), "waits"), "line"));
}

TEST(more_ranks_than_workers_are_all_copied_in_time) {
    struct process *ranks[RANKS];
    start_collector_with("", "crash_timeout = 50s\n[limits]\nmax_urgent_workers_per_user = 1");
    start_job(ranks, "deaths waits segv");
    finish(ranks[2]);
    end_others(ranks, SIGKILL);
    assert_non_null(frame_in(group_of(verdict_of(""), 3), "wait_for_test"));
}

TEST(dump_saves_every_rank_and_lets_them_go_on) {
    struct process *ranks[RANKS];
    start_collector();
    start_job(ranks, "deaths logs_forever");
    assert_int_equal(count_in(shell("afterlog dump --job %s", job_number()), "\n"), RANKS);
    assert_int_equal(count_in(shell("ls store/*"), "\n"), RANKS);
    assert_verdict(verdict_of(""), "request", "[2]");
    assert_contains(shell("afterlog job --dir store"),
                    "ranks 0-1,3 are in wait_for_test (scenario.h:");

    /* Rank 2 logs on, so it was no hang. */
    for (int rank = 0; rank < RANKS; rank++)
        kill(ranks[rank]->pid, SIGTERM);
    for (int rank = 0; rank < RANKS; rank++)
        assert_died_of(finish(ranks[rank]), SIGTERM);
    assert_verdict(verdict_of(""), "terminated", "[]");

    const struct process *late = run("afterlog dump --job=%s", job_number());
    assert_exited(late, 1);
    assert_contains(late->err.text, "is running on this node");
}

TEST(a_failure_explains_the_hang_that_follows_it) {
    struct process *ranks[RANKS];
    start_collector();
    start_job(ranks, "deaths waits exit");
    finish(ranks[2]);
    shell("afterlog dump --job %s", job_number());
    assert_verdict(verdict_of(""), "exit", "[2]");
    end_others(ranks, SIGTERM);
    assert_verdict(verdict_of(""), "exit", "[2]");
}

TEST(each_ranks_run_shares_one_collector_and_one_prints) {
    struct process *ranks[RANKS];
    for (int rank = 0; rank < RANKS; rank++)
        ranks[rank] = start("%s afterlog run --dir store -- deaths waits %s", in_job(rank),
                            rank == 2 ? "segv" : "");
    for (int rank = 0; rank < RANKS; rank++)
        await_waiting(ranks[rank]);
    /* Whichever has started the collector may end first. */
    assert_exited(finish(ranks[0]), 0);
    assert_died_of(finish(ranks[2]), SIGSEGV);
    assert_int_equal(count_in(ranks[2]->err.text, "Verdict: rank 2 on "), 1);
    assert_contains(ranks[2]->err.text, "  1,3: ");
    assert_string_equal(end_with(ranks[1], SIGTERM)->err.text, "");
    assert_string_equal(end_with(ranks[3], SIGTERM)->err.text, "");
    if (rig.has_own_var_tmp)
        shell("while [ -n \"$(find /var/tmp -name 'afterlog-job-*')\" ]; do sleep 0.05; done");
}

TEST(a_launchers_crash_replaces_the_verdict_only_if_it_came_first) {
    const struct process *late =
        run("afterlog run --dir late -- sh -c '%s deaths exits 3; kill -SEGV $$'", in_job(2));
    assert_contains(late->err.text, "Verdict: rank 2 on ");
    assert_contains(late->err.text, "which is no rank, failed afterwards; see `afterlog show ");

    const struct process *early =
        run("afterlog run --dir early -- sh -c 'deaths segv; %s deaths exits 3'", in_job(2));
    assert_contains(early->err.text, "Crashed by SIGSEGV");
    assert_lacks(early->err.text, "Verdict: ");
}

TEST(a_library_under_two_names_is_one_place) {
    static const char *const modules[] = {"/lib/libmpi.so.40", "/usr/lib/libmpi.so.40.30.4"};
    for (int rank = 0; rank < 2; rank++)
        make_incident((struct made_incident){
            "store", rank, 2, .log = "",
            .stacks = format("{\"threads\":[{\"frames\":[{\"function\":\"PMPI_Barrier\",\"module\":"
                             "\"%s\"},{\"function\":\"main\",\"module\":\"/solver\"}]}]}",
                             modules[rank])});
    assert_contains(shell("afterlog job --dir store"), "  0-1: MPI_Barrier < main");
}

TEST(asking_for_no_such_job_fails_and_says_so) {
    start_collector();
    run("deaths segv");
    settle();
    assert_contains(run("afterlog job --dir store")->err.text, "no incident is of a job");
    run("%s deaths segv", in_job(0));
    settle();
    const struct process *process = run("afterlog job --dir store 1");
    assert_exited(process, 1);
    assert_contains(process->err.text, "no incident is of a job '1'");
    run("AFTERLOG_JOB=huge AFTERLOG_RANK=2000000000 deaths segv");
    settle();
    assert_contains(run("afterlog job --dir store huge")->err.text, "the limit is 1048576");
}

TEST(a_large_job_shows_progress_only_on_a_terminal) {
    skip_unless(has_command("script"), "script(1) is not installed");
    for (int rank = 0; rank < 1000; rank++)
        make_incident((struct made_incident){"store", rank, 1000, .log = ""});
    const char *screen = shell("script -qec 'afterlog job --dir store --no-pager' /dev/null");
    assert_contains(screen, "\rReading incidents: 1000 of 1000\r ");
    assert_contains(screen, "ranks 0-999 ");
    assert_string_equal(run("afterlog job --dir store")->err.text, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(peers_are_copied_before_the_failing_rank_ends),
        RIGGED(what_a_peer_logs_after_it_was_saved_is_not_lost),
        RIGGED(the_first_of_ranks_that_were_killed_is_known_though_the_collector_slept),
        RIGGED(a_slurm_job_that_is_killed_all_at_once_has_no_suspect),
        RIGGED(a_rank_that_left_no_incident_may_be_why_the_others_were_ended),
        RIGGED(other_jobs_steps_and_users_are_not_touched),
        RIGGED(two_launches_of_one_name_are_two_jobs),
        RIGGED(a_program_behind_a_script_speaks_for_its_rank),
        RIGGED(a_child_that_its_rank_outlived_is_not_the_cause),
        RIGGED(a_program_that_follows_another_is_its_rank_though_the_collector_slept),
        RIGGED(a_rank_that_closed_its_descriptors_long_ago_is_still_a_peer),
        RIGGED(an_admin_can_turn_peers_off),
        RIGGED(a_rank_ends_on_time_though_the_collector_is_stopped),
        RIGGED(the_ranks_share_one_reading_of_the_debug_data),
        RIGGED(more_ranks_than_workers_are_all_copied_in_time),
        RIGGED(dump_saves_every_rank_and_lets_them_go_on),
        RIGGED(a_failure_explains_the_hang_that_follows_it),
        RIGGED(each_ranks_run_shares_one_collector_and_one_prints),
        RIGGED(a_launchers_crash_replaces_the_verdict_only_if_it_came_first),
        RIGGED(a_library_under_two_names_is_one_place),
        RIGGED(asking_for_no_such_job_fails_and_says_so),
        RIGGED(a_large_job_shows_progress_only_on_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
