/* Jobs on a real one-node Slurm. */
#include "tests/heavy/solver_job.h"

#define NOBODY 65534
#define WITH_SLURM \
    "unshare --net --mount --uts --pid --kill-child --mount-proc $SOURCE/tests/heavy/slurm "

static const json_t *incident_of_rank(const json_t *list, int rank) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (member_integer(json_array_get(list, i), "rank") == rank)
            return incident_at(list, i);
    fail_msg("no rank %d in %s", rank, as_text(list));
    return NULL;
}

TEST(tasks_with_a_private_tmp_and_shm_are_saved_with_job_rank_and_symbols) {
    skip_unless_root();
    skip_unless(has_command("slurmd"), "Slurm is not installed");
    shell("cp $BUILD/programs/deaths-static .; touch /dev/shm/outside; cat >task <<'END'\n"
          "test ! -e /dev/shm/outside\n"
          "cp /run/afterlog/deaths-static /tmp/solver-$SLURM_PROCID\n"
          "case $SLURM_PROCID in\n"
          "0) echo $SLURM_JOB_ID; exec /tmp/solver-0 raises 9 ;;\n"
          "1) exec /tmp/solver-1 threads segv </dev/null >/dev/null ;;\n"
          "esac\n"
          "END");
    start_collector_with("", "[store]\nreasons = crash killed");
    const struct process *job =
        run(WITH_SLURM
            "setpriv --reuid %d --regid %d --clear-groups srun -n 2 sh -e /run/afterlog/task",
            NOBODY, NOBODY);
    assert_contains(job->err.text, "task 0: Killed");
    assert_contains(job->err.text, "task 1: Segmentation fault");
    await_text(rig.collector, &rig.collector->err, ": killed, ");
    await_text(rig.collector, &rig.collector->err, ": crash, ");

    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 2);
    for (int rank = 0; rank < 2; rank++) {
        const json_t *incident = incident_of_rank(list, rank);
        assert_member(incident, "reason", rank ? "crash" : "killed");
        assert_string_equal(format("%s\n", member_text(incident, "job")), job->out.text);
        assert_number(incident, "uid", NOBODY);
        assert_numbered_records(incident, 1000);
    }
    const json_t *crash = incident_of_rank(list, 1);
    assert_faulted_at(crash, "write_nowhere", "scenario.h", "segv");
    assert_non_null(frame_in_any_thread(crash, "idle_worker"));
}

/* Its jobs see the rig's folder as /run/afterlog, and so its collector at the default socket. */
static struct launcher start_slurm(const char *mpi) {
    skip_unless(has_command("slurmd"), "Slurm is not installed");
    build_solver(mpi);
    const struct process *slurm = await_ready(start(WITH_SLURM "sh -c 'echo ready; exec cat'"));
    return (struct launcher){
        mpi,
        format("nsenter --net --mount --uts --pid --target %ld env -C /run/afterlog -u "
               "AFTERLOG_SOCKET "
               "PATH=/run/build/bin:$PATH LD_LIBRARY_PATH=/run/build/lib "
               "TMPDIR=/run/afterlog SLURM_CONF=/run/slurm/slurm.conf",
               strtol(shell("cat /proc/%d/task/*/children", slurm->pid), NULL, 10)),
        format("srun --kill-on-bad-exit -n 4 --mpi=%s",
               strcmp(mpi, "mpich") == 0 ? "pmi2" : "pmix")};
}

TEST(run_in_each_task_names_the_rank_once) {
    const struct launcher slurm = start_slurm("mpich");
    assert_failures_are_named(&slurm, FORM_INSIDE);
}

TEST(a_linked_program_under_the_nodes_collector_has_its_rank_named) {
    const struct launcher slurm = start_slurm("openmpi");
    assert_failures_are_named(&slurm, FORM_LINKED);
}

TEST(a_task_that_exits_with_code_0_before_mpi_finalize_is_saved_with_its_peers) {
    const struct launcher slurm = start_slurm("openmpi");
    assert_early_exit_is_saved(&slurm, FORM_INSIDE, "quit");
}

/* Returns the job's output. */
static const char *run_preloaded_script(const struct launcher *slurm, const char *lines) {
    shell("rm -f up; cat >script <<'END'\n#!/bin/bash\n%s\nEND", lines);
    long job = strtol(shell("%s LD_PRELOAD=/run/build/lib/libafterlog-preload.so sbatch --parsable "
                            "-n 4 script",
                            slurm->prefix),
                      NULL, 10);
    shell("while [ -n \"$(%s squeue -h)\" ]; do sleep 0.05; done", slurm->prefix);
    return shell("cat slurm-%ld.out", job);
}

#define MONITOR_STEP "srun --overlap -n 1 sh -c 'touch up; exec sleep 100' &\n"
#define AWAIT_MONITOR "until [ -e up ]; do sleep 0.05; done\n"

TEST(a_step_that_the_script_ends_is_no_incident_unless_by_a_timeout) {
    const struct launcher slurm = start_slurm("mpich");
    start_collector();
    assert_lacks(run_preloaded_script(&slurm, MONITOR_STEP AWAIT_MONITOR "kill $!; wait\n"
                                                                         "sleep 100 &"),
                 "afterlog");
    assert_string_equal(reasons_by_rank(), "");
    run_preloaded_script(&slurm, "timeout 100 " MONITOR_STEP AWAIT_MONITOR "kill -ALRM $!; wait");
    assert_string_equal(reasons_by_rank(), "0:killed ");
}

TEST(a_task_that_runs_out_of_memory_is_named) {
    const struct launcher slurm = start_slurm("mpich");
    make_memory_cgroup();
    assert_oom_is_named(&slurm, FORM_LINKED);
}

TEST(scancel_blames_nobody_and_shows_where_the_ranks_were) {
    const struct launcher slurm = start_slurm("mpich");
    for (int round = 0; round < job_rounds(); round++) {
        struct process *job = start_solver(&slurm, FORM_INSIDE, "", "", "endless");
        await_text(job, &job->out, "stuck ");
        shell("%s scancel --user root", slurm.prefix);
        assert_int_equal(count_in(finish(job)->err.text, "Verdict: no rank is to blame"), 1);
        assert_nobody_is_blamed(verdict_of(""));
    }
}

/* Slurm looks at the limits every 30 s, so one job serves all rounds, with a step for each. */
TEST(the_time_limit_blames_nobody_unless_a_hang_was_seen) {
    const struct launcher slurm = start_slurm("mpich");
    start_collector();
    int steps = job_rounds() + 1;
    shell("cat >script <<'END'\n#!/bin/sh\nfor step in $(seq 0 %d); do\n"
          "  [ $step = 0 ] && export AFTERLOG_HANG_TIMEOUT=9s || unset AFTERLOG_HANG_TIMEOUT\n"
          "  nice %s --overlap ./linked-solver hang >out.$step &\n"
          "  until grep -qs stuck out.$step; do sleep 0.05; done\n"
          "  [ $step != 0 ] || until [ $(afterlog list --dir store --json | wc -l) = 4 ]; do sleep "
          "0.05; done\n"
          "done\ntouch started; wait\nEND",
          steps - 1, slurm.command);
    long job = strtol(shell("%s sbatch --parsable -n 4 --time 30 script", slurm.prefix), NULL, 10);
    for (int step = 0; step < steps; step++)
        shell("until grep -qs stuck out.%d; do sleep 0.05; done", step);
    shell("%s scontrol update JobId=%ld EndTime=now+2", slurm.prefix, job);
    await_incidents("reason=terminated", 4 * (size_t)steps);
    assert_contains(shell("cat slurm-%ld.out", job), "DUE TO TIME LIMIT");
    assert_verdict(verdict_of(format("%ld.0", job)), "hang", "[2]");
    for (int step = 1; step < steps; step++) {
        const json_t *verdict = verdict_of(format("%ld.%d", job, step));
        assert_nobody_is_blamed(verdict);
        assert_non_null(frame_in(group_of(verdict, 2), "load_batch"));
    }
    assert_contains(shell("afterlog job --dir store %ld", job),
                    "Other steps or restarts with incidents: ");
}

#define CHECKPOINTING "afterlog run --dir store -- /run/build/programs/counts_signals checkpoints"

static void await_tasks(const char *file, int count) {
    shell("until [ \"$(grep -cs ready %s)\" = %d ]; do sleep 0.05; done", file, count);
}

TEST(a_task_gets_the_signal_of_scancel_once) {
    const struct launcher slurm = start_slurm("mpich");
    static const char *const options[] = {"", "--signal=USR1"};
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        size_t written = 0;
        for (int round = 0; round < job_rounds(); round++) {
            shell("rm -f out");
            struct process *job = start("%s srun -n 2 " CHECKPOINTING " >out", slurm.prefix);
            await_tasks("out", 2);
            shell("%s sh -c 'scancel %s $(squeue -h -t running -o %%i)'", slurm.prefix, options[i]);
            finish(job);
            written += count_in(shell("cat out"), "checkpoint written") == 2;
        }
        print_message("result: scancel %s: %zu of %d jobs wrote their checkpoints\n", options[i],
                      written, job_rounds());
        assert_int_equal(written, job_rounds());
    }
}

/* With no srun, which answers a time limit by killing its tasks. */
TEST(a_batch_scripts_program_gets_the_signal_of_the_time_limit_once) {
    const struct launcher slurm = start_slurm("mpich");
    shell("cat >script <<'END'\n#!/bin/sh\ntrap : TERM\nfor round in $(seq %d); do " CHECKPOINTING
          " >>out & done\nwait; wait; touch ended\nEND",
          job_rounds());
    long job = strtol(shell("%s sbatch --parsable --time 30 script", slurm.prefix), NULL, 10);
    await_tasks("out", job_rounds());
    shell("%s scontrol update JobId=%ld EndTime=now+1", slurm.prefix, job);
    shell("until test -e ended; do sleep 0.05; done");
    assert_contains(shell("cat slurm-%ld.out", job), "DUE TO TIME LIMIT");
    assert_int_equal(count_in(shell("cat out"), "checkpoint written"), job_rounds());
}

TEST(mpirun_in_a_batch_script_is_found_by_the_jobs_number) {
    const struct launcher slurm = start_slurm("openmpi");
    shell("printf '#!/bin/sh\\nafterlog run --dir store -- mpirun.openmpi --oversubscribe -n 4 "
          "./solver segv\\n' >script");
    long job = strtol(shell("%s sbatch --parsable -n 4 script", slurm.prefix), NULL, 10);
    shell("until grep -qs '^More: ' slurm-%ld.out; do sleep 0.05; done", job);
    assert_int_equal(count_in(shell("cat slurm-%ld.out", job), "Verdict: rank 2 "), 1);
    assert_verdict(verdict_of(format("%ld", job)), "crash", "[2]");
    assert_member(verdict_of(""), "launcher", "openmpi");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(tasks_with_a_private_tmp_and_shm_are_saved_with_job_rank_and_symbols),
        RIGGED(run_in_each_task_names_the_rank_once),
        RIGGED(a_linked_program_under_the_nodes_collector_has_its_rank_named),
        RIGGED(a_task_that_exits_with_code_0_before_mpi_finalize_is_saved_with_its_peers),
        RIGGED(a_step_that_the_script_ends_is_no_incident_unless_by_a_timeout),
        cmocka_unit_test_setup_teardown(a_task_that_runs_out_of_memory_is_named, rig_setup,
                                        remove_cgroup),
        RIGGED(scancel_blames_nobody_and_shows_where_the_ranks_were),
        RIGGED(the_time_limit_blames_nobody_unless_a_hang_was_seen),
        RIGGED(a_task_gets_the_signal_of_scancel_once),
        RIGGED(a_batch_scripts_program_gets_the_signal_of_the_time_limit_once),
        RIGGED(mpirun_in_a_batch_script_is_found_by_the_jobs_number),
    };
    if (getenv("ONLY"))
        cmocka_set_test_filter(getenv("ONLY"));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
