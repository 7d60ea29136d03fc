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
    await_text(job, &job->out, "stuck ");
    return job;
}

static long stuck_pid(const struct process *job) {
    return strtol(strstr(job->out.text, "stuck ") + strlen("stuck "), NULL, 10);
}

/* As a user would learn it. Other tests' jobs may be running too. */
static const char *job_name(const struct process *job) {
    return shell("afterlog show --json --dir store $(afterlog dump %ld | tee id) | "
                 "sed 's/.*\"job\":\"\\([^\"]*\\).*/\\1/' | tr -d '\\n'; rm -r store/*/$(cat id)",
                 stuck_pid(job));
}

/* The others may still be on their way into the collective. */
static const json_t *dump_until(const struct process *job, const char *text) {
    const char *name = job_name(job);
    for (int attempt = 0;; attempt++) {
        assert_int_equal(count_in(shell("afterlog dump --job %s", name), "\n"), 4);
        const json_t *verdict = verdict_of("");
        if (strstr(member_text(verdict, "summary"), text))
            return verdict;
        if (attempt == 50)
            fail_msg("\"%s\" is not in: %s", text, member_text(verdict, "summary"));
    }
}

static void let_finish(struct process *job) {
    shell("touch go");
    assert_exited(finish(job), 0);
}

TEST(a_healthy_job_is_left_alone) {
    build_solver(launcher->mpi);
    for (enum form form = FORM_AROUND; form <= FORM_LINKED; form++) {
        const struct process *job =
            finish(start_solver(launcher, form, "STEPS=100", "--mpi", "healthy"));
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
    shell("kill -STOP %ld; sleep 1.5", stuck_pid(job));
    end_with(job, SIGTERM);
    const json_t *list = incidents();
    size_t with_stack = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *incident = incident_at(list, i);
        bool is_stuck = member_integer(incident, "pid") == stuck_pid(job);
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
        struct process *job = await_stuck(start_solver(launcher, FORM_AROUND, "", "", "hang"));
        end_with(job, SIGTERM);
        assert_nobody_is_blamed(verdict_of(""));
    }
}

TEST(a_single_rank_that_is_terminated_is_the_suspect) {
    build_solver(launcher->mpi);
    struct process *job = await_stuck(start_solver(launcher, FORM_AROUND, "", "", "hang"));
    shell("kill -TERM %ld", stuck_pid(job));
    finish(job);
    assert_verdict(verdict_of(""), "terminated", "[2]");
}

TEST(the_adapter_says_who_is_behind_in_which_collective) {
    build_solver(launcher->mpi);
    struct process *job =
        await_stuck(start_solver(launcher, FORM_AROUND, "STEPS=142", "--mpi", "hang"));
    const json_t *verdict =
        dump_until(job, "ranks 0-1,3 are in MPI_Allreduce #142; rank 2 finished "
                        "#141 and is in load_batch (solver.c:");
    assert_verdict(verdict, "request", "[2]");
    assert_member(group_of(verdict, 0), "call", "MPI_Allreduce #142");
    assert_contains(shell("afterlog log --dir store %s",
                          member_text(json_object_get(verdict, "suspect"), "id")),
                    " mpi  MPI_Allreduce #141\n");
    let_finish(job);
}

TEST(without_the_adapter_the_odd_stack_out_is_the_suspect) {
    build_solver(launcher->mpi);
    struct process *job = await_stuck(start_solver(launcher, FORM_INSIDE, "", "", "hang"));
    assert_verdict(dump_until(job, "ranks 0-1,3 are in MPI_Allreduce; rank 2 is in load_batch"),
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
    struct process *job = await_stuck(start_solver(launcher, FORM_AROUND, "", "--mpi", "mismatch"));
    assert_verdict(
        dump_until(job, "at #3: ranks 0-1,3 called MPI_Allreduce; rank 2 called MPI_Barrier"),
        "mismatch", "[2]");
    end_with(job, SIGTERM);
}

TEST(in_a_deadlock_the_rank_in_the_odd_call_is_the_suspect) {
    build_solver(launcher->mpi);
    struct process *job = await_stuck(start_solver(launcher, FORM_AROUND, "", "--mpi", "deadlock"));
    assert_verdict(
        dump_until(job,
                   "ranks 0-1,3 are in MPI_Allreduce #3; rank 2 is in MPI_Recv from rank 0, tag 5"),
        "request", "[2]");
    end_with(job, SIGTERM);
}

TEST(waits_are_followed_through_other_communicators) {
    build_solver(launcher->mpi);
    struct process *job = await_stuck(start_solver(launcher, FORM_AROUND, "", "--mpi", "team"));
    assert_verdict(
        dump_until(
            job, "ranks 1,3 are in MPI_Finalize #2; rank 0 is in MPI_Allreduce #3 on communicator"),
        "request", "[2]");
    let_finish(job);

    job = await_stuck(start_solver(launcher, FORM_AROUND, "", "--mpi", "pipeline"));
    const json_t *verdict =
        dump_until(job, "ranks 0-1 are in MPI_Recv; rank 3 is in MPI_Allreduce #2");
    assert_verdict(verdict, "request", "[2]");
    assert_contains(shell("afterlog show --dir store %s", member_text(group_of(verdict, 0), "id")),
                    "in MPI_Recv from rank 1, tag 9 on communicator");
    let_finish(job);
}

TEST(the_adapter_for_another_mpi_does_no_harm) {
    build_solver(launcher->mpi);
    const char *other = launchers[launcher == launchers].mpi;
    skip_unless(has_command(format("mpicc.%s", other)), "only one MPI is installed");
    finish(start_solver(launcher, FORM_AROUND, "", format("--mpi %s", other), "segv"));
    const json_t *verdict = verdict_of("");
    assert_verdict(verdict, "crash", "[2]");
    assert_false(member_is_set(group_of(verdict, 0), "call"));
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
    run_with_locks("--mpi", "loader");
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
        RIGGED(the_adapter_for_another_mpi_does_no_harm),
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
