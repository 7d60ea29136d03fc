/* Real jobs under Open MPI and MPICH. Each test runs under both. */
#include <signal.h>

#include "tests/heavy/solver_job.h"
#include "tests/support/rank_incidents.h"

#define OWN_NETWORK \
    "unshare --net --uts sh -c 'ip link set lo up; hostname localhost; exec \"$@\"' sh"
/* It must outlast MPI_Init on a busy machine. */
#define HANG_TIMEOUT "AFTERLOG_HANG_TIMEOUT=6s"

static const struct launcher launchers[] = {
    {"mpich", OWN_NETWORK, "mpiexec.mpich -launcher fork -n 4"},
    {"openmpi", OWN_NETWORK, "mpirun.openmpi --oversubscribe -n 4"},
};
static const struct launcher *launcher;

static struct process *await_stuck(struct process *job) {
    await_stuck_pid(job);
    return job;
}

static void let_finish(struct process *job) {
    shell("touch go");
    assert_exited(finish(job), 0);
}

TEST(a_healthy_job_is_left_alone) {
    build_solver(launcher->mpi);
    for (enum form form = FORM_AROUND; form <= FORM_LINKED; form++) {
        const struct process *job =
            finish(start_solver(launcher, form, "STEPS=100", "", "healthy"));
        assert_exited(job, 0);
        assert_int_equal(count_in(job->out.text, " is up\n"), 4);
        assert_string_equal(job->err.text, "");
        assert_string_equal(as_text(incidents()), "[]");
    }
}

TEST(run_around_the_launcher_names_the_rank) {
    build_solver(launcher->mpi);
    assert_failures_are_named(launcher, FORM_AROUND);
}

TEST(run_in_each_rank_names_the_rank_once) {
    build_solver(launcher->mpi);
    assert_failures_are_named(launcher, FORM_INSIDE);
}

TEST(a_linked_program_under_a_collector_has_its_rank_named) {
    build_solver(launcher->mpi);
    assert_failures_are_named(launcher, FORM_LINKED);
}

TEST(an_exit_with_code_0_before_mpi_finalize_is_saved_with_its_peers) {
    build_solver(launcher->mpi);
    assert_early_exit_is_saved(launcher, FORM_AROUND, "vanish");
    for (enum form form = FORM_AROUND; form <= FORM_LINKED; form++)
        assert_early_exit_is_saved(launcher, form, "quit");
}

TEST(finalizing_on_the_way_out_is_healthy_and_so_is_the_exit_of_a_fork) {
    build_solver(launcher->mpi);
    static const char *const scenes[] = {"atexit", "destructor", "fork"};
    for (size_t i = 0; i < ARRAY_SIZE(scenes); i++) {
        assert_exited(finish(start_solver(launcher, FORM_AROUND, "", "", scenes[i])), 0);
        assert_string_equal(as_text(incidents()), "[]");
    }
    /* This client's exit handler runs before the destructors. */
    shell("mpicc.%s $SOURCE/tests/programs/" SOLVER
          " -o linked-solver -pthread -Wl,--whole-archive "
          "$BUILD/lib/libafterlog.a -Wl,--no-whole-archive",
          launcher->mpi);
    assert_exited(finish(start_solver(launcher, FORM_LINKED, "", "", "destructor")), 0);
    assert_string_equal(as_text(incidents()), "[]");
}

TEST(a_failure_after_mpi_finalize_is_no_early_exit) {
    build_solver(launcher->mpi);
    finish(start_solver(launcher, FORM_AROUND, "", "", "late"));
    const json_t *incident = incident_with("rank=2");
    assert_number(incident, "exit_code", 1);
    assert_false(member_is_set(incident, "early_exit"));
    assert_true(member_is_set(launch_of(incident), "left"));
}

/* Its script gives each rank a file, to which gfortran writes only once its buffer is full. */
static struct process *run_behind_script(const char *command) {
    shell("rm -rf store");
    return run("%s afterlog run --dir store -- %s sh -c '%s >out.$$; true' </dev/null",
               launcher->prefix, launcher->command, command);
}

TEST(fortrans_stop_is_saved_with_the_last_words) {
    build_solver(launcher->mpi);
    skip_unless(has_command("gfortran"), "gfortran is not installed");
    static const char *const bindings[] = {"", "-DF08"};
    for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
        shell("mpif90.%s -g %s $SOURCE/tests/programs/runtimes/stops.F90 -o stops", launcher->mpi,
              bindings[i]);
        run_behind_script("./stops");
        const json_t *incident = incident_with("rank=2 reason=exit");
        assert_left_early(incident, "mpi", 0);
        assert_faulted_at(incident, "stops", "runtimes/stops.F90", "stop");
        assert_contains(as_text(records_of(incident)), "density is -1");
        assert_contains(as_text(records_of(incident)), "STOP negative density");
    }
    assert_exited(run_behind_script("./stops later"), 0);
    assert_string_equal(as_text(incidents()), "[]");
}

TEST(a_program_that_loads_mpi_late_is_the_rank_behind_its_script) {
    build_solver(launcher->mpi);
    shell("mpicc.%s -g -shared -fPIC $SOURCE/tests/programs/" SOLVER " -Dmain=solve -o solver.so; "
          "echo 'int main(int argc, char **argv) { return ((int (*)(int, char **))dlsym(dlopen("
          "\"./solver.so\", RTLD_NOW | RTLD_GLOBAL), \"solve\"))(argc, argv); }' | "
          "gcc -include dlfcn.h -x c - -ldl -o loader",
          launcher->mpi);
    assert_exited(run_behind_script("./loader atexit"), 0);
    assert_string_equal(as_text(incidents()), "[]");
    run_behind_script("./loader quit");
    assert_left_early(incident_with("rank=2 reason=exit"), "mpi", 0);
    const json_t *peer = incident_at(
        json_lines(shell("afterlog list --json --dir store rank=0 | grep '\"./loader'")), 0);
    assert_member(peer, "role", "main");
    assert_member(launch_of(peer), "joined", "mpi");
}

TEST(a_stopped_rank_is_known_as_such_when_the_job_is_ended) {
    build_solver(launcher->mpi);
    struct process *job = await_stuck(start_solver(launcher, FORM_AROUND, "", "", "hang"));
    /* The collector looks once a second. */
    shell("kill -STOP %d; sleep 1.5", await_stuck_pid(job));
    end_with(job, SIGTERM);
    const json_t *list = incidents();
    size_t with_stack = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *incident = incident_at(list, i);
        bool is_stuck = member_integer(incident, "pid") == await_stuck_pid(job);
        assert_int_equal(member_is_set(incident, "stopped"), is_stuck);
        with_stack += is_stuck && frame_in_any_thread(incident, "load_batch");
    }
    assert_true(with_stack);
}

TEST(a_rank_that_runs_out_of_memory_is_named) {
    build_solver(launcher->mpi);
    make_memory_cgroup();
    assert_oom_is_named(launcher, FORM_AROUND);
}

TEST(a_job_whose_launcher_is_terminated_has_no_suspect) {
    build_solver(launcher->mpi);
    for (int round = 0; round < job_rounds(); round++) {
        struct process *job = await_stuck(start_solver(launcher, FORM_AROUND, "", "", "endless"));
        end_with(job, SIGTERM);
        assert_nobody_is_blamed(verdict_of(""));
    }
}

TEST(a_single_rank_that_is_terminated_is_the_suspect) {
    build_solver(launcher->mpi);
    struct process *job = await_stuck(start_solver(launcher, FORM_AROUND, "", "", "hang"));
    shell("kill -TERM %d", await_stuck_pid(job));
    finish(job);
    assert_verdict(verdict_of(""), "terminated", "[2]");
}

TEST(the_adapter_says_who_is_behind_in_which_collective) {
    build_solver(launcher->mpi);
    struct process *job = start_solver(launcher, FORM_AROUND, "STEPS=142", "", "hang");
    const json_t *verdict = dump_until(
        await_stuck_pid(job),
        " in MPI_Allreduce #142 (4 B); rank 2 finished #141 and is in load_batch (solver.c:");
    assert_verdict(verdict, "request", "[2]");
    assert_contains(member_text(verdict, "summary"), "ranks 0-1,3 have waited ");
    assert_member(group_of(verdict, 0), "call", "MPI_Allreduce #142");
    assert_contains(shell("afterlog log --dir store %s",
                          member_text(json_object_get(verdict, "suspect"), "id")),
                    " mpi  MPI_Allreduce #141 (4 B)\n");
    let_finish(job);
}

TEST(without_the_adapter_the_odd_stack_out_is_the_suspect) {
    build_solver(launcher->mpi);
    struct process *job = start_solver(launcher, FORM_INSIDE, "", "--no-collectives", "hang");
    assert_verdict(dump_until(await_stuck_pid(job),
                              "ranks 0-1,3 are in MPI_Allreduce; rank 2 is in load_batch"),
                   "request", "[2]");
    let_finish(job);
}

TEST(a_hang_that_timed_out_explains_the_end_of_the_job) {
    build_solver(launcher->mpi);
    struct process *job = start_solver(launcher, FORM_AROUND, HANG_TIMEOUT,
                                       format("--mpi=%s", launcher->mpi), "hang");
    await_incidents("reason=hang", 4);
    end_with(job, SIGTERM);
    assert_verdict(verdict_of(""), "hang", "[2]");
    assert_int_equal(count_in(shell("afterlog list --dir store reason=hang --json"), "\n"), 4);
}

TEST(mismatched_collectives_are_named) {
    build_solver(launcher->mpi);
    struct process *job = await_stuck(start_solver(launcher, FORM_AROUND, "", "", "mismatch"));
    assert_verdict(
        dump_until(await_stuck_pid(job),
                   "at #3: ranks 0-1,3 called MPI_Allreduce of 4 B; rank 2 called MPI_Barrier"),
        "mismatch", "[2]");
    end_with(job, SIGTERM);
}

TEST(in_a_deadlock_the_rank_in_the_odd_call_is_the_suspect) {
    build_solver(launcher->mpi);
    struct process *job = start_solver(launcher, FORM_AROUND, "", "", "deadlock");
    assert_verdict(dump_until(await_stuck_pid(job),
                              "rank 0 waits for rank 2 in MPI_Allreduce #3 (4 B); rank "
                              "2 waits for rank 0 in MPI_Recv from rank 0, tag 5"),
                   "deadlock", "[2]");
    end_with(job, SIGTERM);
}

TEST(waits_are_followed_through_other_communicators) {
    build_solver(launcher->mpi);
    struct process *job = start_solver(launcher, FORM_AROUND, "", "", "team");
    assert_verdict(dump_until(await_stuck_pid(job), " in MPI_Allreduce #3 (4 B) on communicator"),
                   "request", "[2]");
    let_finish(job);

    job = start_solver(launcher, FORM_AROUND, "", "", "pipeline");
    const json_t *verdict =
        dump_until(await_stuck_pid(job), " in MPI_Recv from rank 2, tag 9 on communicator");
    assert_verdict(verdict, "request", "[2]");
    assert_contains(shell("afterlog show --dir store %s", member_text(group_of(verdict, 0), "id")),
                    "in MPI_Recv from rank 1, tag 9 on communicator");
    let_finish(job);
}

static void build_calls(void) {
    build_solver(launcher->mpi);
    shell("mpicc.%s -g -O1 -pthread $SOURCE/tests/programs/runtimes/mpi_calls.c -o solver",
          launcher->mpi);
}

/* The names of a rank's recorded calls, each once. */
static const char *calls_of(int rank) {
    return shell("afterlog log --dir store $(afterlog list --dir store -1 -F id rank=%d) | "
                 "sed -n 's/.* mpi  \\(MPI_[A-Za-z_]*\\).*/\\1/p' | sort -u | tr '\\n' ' '",
                 rank);
}

TEST(every_kind_of_call_gives_its_usual_result_and_leaves_nothing_pending) {
    build_calls();
    struct process *job = start_solver(launcher, FORM_AROUND, "", "", "all");
    const json_t *verdict = dump_until(await_stuck_pid(job), "ranks 0-1,3 have waited ");
    assert_verdict(verdict, "request", "[2]");
    assert_contains(member_text(verdict, "summary"), " in MPI_Barrier #");
    const json_t *mpi = json_object_get(
        incident_at(json_lines(shell("afterlog list --dir store --json -1 rank=2")), 0), "mpi");
    assert_null(json_object_get(mpi, "pending"));
    size_t index;
    const json_t *channel;
    /* Messages go both ways round a ring, so each is matched by one from the same peer. */
    json_array_foreach (json_object_get(mpi, "channels"), index, channel)
        assert_string_equal(member_text(channel, "sent"), member_text(channel, "received"));
    assert_int_equal(index, 2);
    assert_contains(calls_of(2), "MPI_Iallreduce MPI_Ibarrier ");
    assert_contains(calls_of(2), "MPI_Recv_init ");
    let_finish(job);
}

static void assert_scene(const char *scene, const char *text, const char *cause) {
    struct process *job = start_solver(launcher, FORM_AROUND, "", "", scene);
    assert_verdict(dump_until(await_stuck_pid(job), text), cause, "[2]");
    end_with(job, SIGTERM);
}

TEST(requests_and_polling_are_waits_too) {
    build_calls();
    assert_scene("no-send", "rank 3 waits for rank 2 in MPI_Irecv from rank 2, tag 0", "deadlock");
    assert_scene("polls", " in MPI_Iallreduce #1 (4 B); rank 2 is in load_batch", "request");
    assert_scene("probes", " in MPI_Iprobe from rank 2, tag 4", "request");
    assert_scene("fences", " in MPI_Win_fence; rank 2 is in load_batch", "request");
}

TEST(polling_between_steps_of_work_is_progress) {
    build_calls();
    struct process *job = start_solver(launcher, FORM_AROUND, "", "", "works");
    const json_t *incident =
        json_array_get(json_lines(shell("afterlog show --json --dir store $(afterlog dump %d)",
                                        await_stuck_pid(job))),
                       0);
    int64_t progress_ns = stored_time_ns(member_text(json_object_get(incident, "mpi"), "progress"));
    assert_true(stored_time_ns(member_text(incident, "time")) - progress_ns <
                3 * NS_PER_SECOND / 2);
    end_with(job, SIGTERM);
}

TEST(a_wait_in_any_of_hundreds_of_communicators_is_followed) {
    build_calls();
    assert_scene("many", " in MPI_Allreduce #1 (4 B) on communicator", "request");
}

TEST(a_listeners_thread_does_not_hide_a_stuck_rank) {
    build_calls();
    assert_scene("listens", "rank 2 finished #1 and is in load_batch", "request");
}

TEST(both_of_fortrans_bindings_are_recorded) {
    build_solver(launcher->mpi);
    skip_unless(has_command("gfortran"), "gfortran is not installed");
    static const char *const bindings[] = {"", "-DF08"};
    for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
        shell("mpif90.%s -g %s $SOURCE/tests/programs/runtimes/stops.F90 -o stops", launcher->mpi,
              bindings[i]);
        run_behind_script("./stops");
        assert_contains(as_text(json_object_get(incident_with("rank=2 reason=exit"), "mpi")),
                        "\"recent\": \"MPI_Barrier");
    }
}

TEST(another_profiler_sees_each_call_once_whether_it_comes_before_or_after) {
    build_calls();
    shell("mpicc.%s -shared -fPIC -DPROFILER $SOURCE/tests/programs/runtimes/mpi_calls.c -o "
          "profiler.so",
          launcher->mpi);
    static const char *const orders[] = {"./profiler.so:$LD_PRELOAD", "$LD_PRELOAD:./profiler.so"};
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
        shell("rm -rf store");
        const struct process *job = run("%s afterlog run --dir store -- %s sh -c 'LD_PRELOAD=%s "
                                        "exec ./solver fails' </dev/null",
                                        launcher->prefix, launcher->command, orders[i]);
        assert_contains(job->out.text, "profiler: rank 2, barrier 3\n");
        const json_t *mpi = json_object_get(incident_with("rank=2 reason=exit"), "mpi");
        assert_number(json_array_get(json_object_get(mpi, "communicators"), 0), "sequence", 3);
    }
}

TEST(a_stall_that_the_job_outlives_is_no_failure_and_the_watch_goes_on) {
    build_calls();
    struct process *job =
        start_solver(launcher, FORM_AROUND, "AFTERLOG_HANG_TIMEOUT=3s", "", "stalls-twice");
    await_stuck(job);
    await_incidents("reason=hang rank=2", 1);
    assert_verdict(verdict_of(""), "hang", "[2]");
    shell("touch go");
    await_incidents("reason=stall", 4);
    await_text(job, &job->out, "again");
    await_incidents("reason=hang", 4);
    assert_verdict(verdict_of(""), "hang", "[1]");
    shell("touch go-again");
    assert_exited(finish(job), 0);
    assert_string_equal(job->err.text, "");
    assert_lacks(as_text(incidents()), "\"reason\": \"hang\"");
    assert_verdict(verdict_of(""), "none", "[]");
}

static const struct process *run_with_locks(const char *options, const char *scene) {
    build_solver(launcher->mpi);
    shell("mpicc.%s -g -pthread $SOURCE/tests/programs/runtimes/held_locks.c -o solver",
          launcher->mpi);
    return finish(start_solver(launcher, FORM_AROUND, "", options, scene));
}

TEST(a_rank_that_aborts_inside_the_allocator_ends_its_job) {
    const struct process *job = run_with_locks("", "heap");
    assert_contains(job->err.text, "stderr  double free or corruption");
    assert_verdict(verdict_of(""), "crash", "[1]");
    assert_contains(member_text(verdict_of(""), "summary"), "SIGABRT");
}

TEST(mpi_abort_needs_no_lock_of_the_loader) {
    run_with_locks("", "loader");
    assert_verdict(verdict_of(""), "abort", "[1]");
}

TEST(two_jobs_at_once_do_not_mix) {
    build_solver(launcher->mpi);
    struct process *bystander = await_stuck(start_solver(launcher, FORM_LINKED, "", "", "hang"));
    finish(start_solver(launcher, FORM_LINKED, "", "", "segv 1"));
    assert_verdict(verdict_of(""), "crash", "[1]");
    let_finish(bystander);
    assert_lacks(as_text(incidents()), "hang");
}

/* Both signal each rank's process group. Open MPI then kills it, perhaps before it has printed. */
TEST(a_rank_gets_the_launchers_signal_once) {
    build_solver(launcher->mpi);
    bool kills = strcmp(launcher->mpi, "openmpi") == 0;
    for (int round = 0; round < job_rounds(); round++) {
        struct process *job =
            start("%s %s afterlog run --dir store -- counts_signals %s </dev/null >out",
                  launcher->prefix, launcher->command, kills ? "stays" : "checkpoints");
        shell("until [ \"$(grep -cs ready out)\" = 4 ]; do sleep 0.05; done");
        end_with(job, SIGTERM);
        const char *output = shell("cat out; rm out");
        if (kills)
            assert_in_range(count_in(output, format("<%d ", SIGTERM)), 0, 4);
        else
            assert_int_equal(count_in(output, "checkpoint written"), 4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_healthy_job_is_left_alone),
        RIGGED(run_around_the_launcher_names_the_rank),
        RIGGED(run_in_each_rank_names_the_rank_once),
        RIGGED(a_linked_program_under_a_collector_has_its_rank_named),
        RIGGED(an_exit_with_code_0_before_mpi_finalize_is_saved_with_its_peers),
        RIGGED(finalizing_on_the_way_out_is_healthy_and_so_is_the_exit_of_a_fork),
        RIGGED(a_failure_after_mpi_finalize_is_no_early_exit),
        RIGGED(fortrans_stop_is_saved_with_the_last_words),
        RIGGED(a_program_that_loads_mpi_late_is_the_rank_behind_its_script),
        RIGGED(a_stopped_rank_is_known_as_such_when_the_job_is_ended),
        cmocka_unit_test_setup_teardown(a_rank_that_runs_out_of_memory_is_named, rig_setup,
                                        remove_cgroup),
        RIGGED(a_job_whose_launcher_is_terminated_has_no_suspect),
        RIGGED(a_single_rank_that_is_terminated_is_the_suspect),
        RIGGED(the_adapter_says_who_is_behind_in_which_collective),
        RIGGED(without_the_adapter_the_odd_stack_out_is_the_suspect),
        RIGGED(a_hang_that_timed_out_explains_the_end_of_the_job),
        RIGGED(mismatched_collectives_are_named),
        RIGGED(in_a_deadlock_the_rank_in_the_odd_call_is_the_suspect),
        RIGGED(waits_are_followed_through_other_communicators),
        RIGGED(every_kind_of_call_gives_its_usual_result_and_leaves_nothing_pending),
        RIGGED(requests_and_polling_are_waits_too),
        RIGGED(polling_between_steps_of_work_is_progress),
        RIGGED(a_wait_in_any_of_hundreds_of_communicators_is_followed),
        RIGGED(a_listeners_thread_does_not_hide_a_stuck_rank),
        RIGGED(both_of_fortrans_bindings_are_recorded),
        RIGGED(another_profiler_sees_each_call_once_whether_it_comes_before_or_after),
        RIGGED(a_stall_that_the_job_outlives_is_no_failure_and_the_watch_goes_on),
        RIGGED(a_rank_that_aborts_inside_the_allocator_ends_its_job),
        RIGGED(mpi_abort_needs_no_lock_of_the_loader),
        RIGGED(two_jobs_at_once_do_not_mix),
        RIGGED(a_rank_gets_the_launchers_signal_once),
    };
    if (getenv("ONLY"))
        cmocka_set_test_filter(getenv("ONLY"));
    int failed = 0;
    for (launcher = launchers; launcher < launchers + ARRAY_SIZE(launchers); launcher++)
        failed += cmocka_run_group_tests_name(launcher->mpi, tests, NULL, NULL);
    return failed;
}
