/*
 * The plugin on a three-node Slurm, as ordinary users meet it. The program starts a cluster with
 * shared stores and one with stores on the nodes, and runs its own tests on the head of each.
 */
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/jobs.h"

#define PLUGIN "optional /opt/afterlog/libexec/afterlog/afterlog-spank.so wait=8s"
#define AS_USER(uid) "setpriv --reuid " #uid " --regid 100 --clear-groups env HOME=/job "
#define MPI "srun --mpi=pmix -K "
#define CRASHED "Verdict: rank 1 on n2 crashed by SIGSEGV in misbehave (heat.c:"
#define STUCK "rank 2 finished MPI_Allreduce #2 and is in read_shard (heat.c:"

static void await(const char *condition) {
    shell("until %s; do sleep 0.1; done", condition);
}

/* Returns its number. Its output is NUMBER/out. */
static int submit_as(const char *user, const char *options, const char *script) {
    static int count;
    shell("%smkdir new-%d", user, ++count);
    int job = (int)strtol(
        shell("%ssbatch --parsable -N3 -o new-%d/out %s --wrap '%s'", user, count, options, script),
        NULL, 10);
    shell("ln -s new-%d %d", count, job);
    return job;
}

static int submit(const char *script) {
    return submit_as(AS_USER(1000), "", script);
}

static void await_output(int job, const char *text) {
    await(format("grep -q '%s' %d/out", text, job));
}

/* Then all that will be written for the jobs has been. */
static void await_ends(void) {
    await("[ -z \"$(squeue --noheader)\" ] && ! pgrep -f '^afterlog slurm epilog'");
}

static void assert_one_verdict(int job, const char *text) {
    const char *all = shell("find %d/ -maxdepth 1 -type f -exec cat {} +", job);
    assert_contains(all, text);
    if (count_in(all, " with incidents from ") != 1)
        fail_msg("job %d has not one verdict:\n%s", job, all);
}

static const char *files_of(int job) {
    return shell("ls -A %d/", job);
}

TEST(a_failed_step_prints_one_verdict_and_nothing_is_written_beside_it) {
    int plain = submit(MPI "./heat-openmpi segv 1");
    int wrapped = submit(MPI "afterlog run -- ./heat-openmpi segv 1");
    int around = submit("afterlog run -- mpirun.openmpi -n 3 --map-by node ./heat-openmpi segv 1");
    await_ends();
    const int jobs[] = {plain, wrapped, around};
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        assert_one_verdict(jobs[i], CRASHED);
        assert_one_verdict(jobs[i], "3 ranks, with incidents from 3 hosts");
        assert_string_equal(files_of(jobs[i]), "out\n");
    }
}

TEST(srun_on_a_login_node_prints_the_verdict_and_keeps_its_status) {
    const struct process *alone =
        run(AS_USER(1000) "srun --afterlog=off -N1 sh -c 'kill -SEGV $$'");
    assert_exited(alone, 139);
    assert_lacks(alone->err.text, "SIGSEGV");
    const struct process *recorded = run(AS_USER(1000) "srun -N1 sh -c 'kill -SEGV $$'");
    assert_exited(recorded, 139);
    assert_int_equal(count_in(recorded->err.text, "by SIGSEGV"), 1);
    assert_contains(run("srun --afterlog=maybe true")->err.text, "on, off or gpu");
    await_ends();
    assert_lacks(shell("ls -A"), "afterlog-");
}

TEST(a_task_that_was_not_recorded_is_named_by_slurms_word) {
    shell("echo 'int main(void) { return *getenv(\"SLURM_PROCID\") == 49 ? *(volatile int *)0 : 0; "
          "}' | "
          "cc -static -include stdlib.h -x c - -o static; "
          "printf '0,2 ./heat-openmpi\\n1 ./mistyped\\n' >tasks");
    int crashed = submit("srun ./static");
    int mistyped = submit(MPI "--multi-prog tasks");
    int off = submit("srun --afterlog=off ./static");
    await_ends();
    assert_one_verdict(crashed, "Verdict: rank 1 on n2 crashed by SIGSEGV");
    assert_one_verdict(mistyped, "Verdict: rank 1 on n2 exited with code 2");
    assert_string_equal(files_of(off), "out\n");
    assert_contains(shell("afterlog job %d", off),
                    "Verdict: srun exited with code 139, and its tasks");
}

TEST(a_scripts_own_failure_is_told_after_that_of_a_step) {
    int job = submit("srun sh -c \"exit \\$SLURM_PROCID\"; sleep 0.1; python3 -c 1/0");
    await_ends();
    assert_contains(shell("cat %d/out", job), "exited with code");
    assert_contains(shell("cat %1$d/afterlog-%1$d.txt", job), "ZeroDivisionError");
}

TEST(mpirun_in_a_script_that_goes_on_gets_its_verdict_beside_the_output) {
    int job = submit("mpirun.openmpi -n 3 --map-by node ./heat-openmpi segv 1; echo done");
    await_ends();
    assert_one_verdict(job, CRASHED);
    assert_string_equal(shell("stat -c '%%u %%a' %1$d/afterlog-%1$d.txt", job), "1000 600\n");
}

TEST(a_healthy_jobs_output_is_byte_for_byte_the_same) {
    const char *script =
        "srun --overlap sleep 600 2>/dev/null & "
        "srun --overlap --mpi=pmix lmp -log none -in melt.lmp -var dt 0.005 | "
        "grep -E \"^ +[0-9]+ +[-0-9]\"; srun -N1 -n1 --overlap sh -c \"echo a; false; echo b\"; "
        "kill $!; grep -q nothing /etc/hosts; echo end";
    int with = submit(script);
    int ends_its_step =
        submit("srun --mpi=pmix ./heat-openmpi endless >log & "
               "until grep -q step.2: log; do sleep 0.1; done; kill $!; wait; true");
    int without = submit_as(AS_USER(1000), "--afterlog=off", script);
    await_ends();
    const char *output = shell("cat %d/out", with);
    assert_true(count_in(output, "\n") > 4);
    assert_string_equal(output, shell("cat %d/out", without));
    assert_string_equal(files_of(with), "out\n");
    assert_string_equal(files_of(ends_its_step), "out\n");
    assert_lacks(shell("cat %d/out", ends_its_step), "afterlog");
}

TEST(the_option_overrides_the_site_and_the_script) {
    int job = submit(
        "for mode in off gpu on; do srun -N1 -n1 --afterlog=$mode env >$SLURM_JOB_ID.$mode; done");
    await_ends();
    assert_lacks(shell("cat %d.off", job), "libafterlog");
    assert_contains(shell("cat %d.gpu", job), "AFTERLOG_TRACE=all");
    assert_contains(shell("cat %d.on", job), "libafterlog-preload.so");
    assert_lacks(shell("cat %d.on", job), "AFTERLOG_TRACE");
}

TEST(a_task_starts_though_the_command_hangs_or_is_missing) {
    shell("cd /opt/afterlog/bin; mv afterlog real");
    const struct process *missing = run(AS_USER(1000) "srun -N3 echo ran");
    shell("cd /opt/afterlog/bin; printf '#!/bin/sh\\nexec sleep 600\\n' >afterlog; chmod 755 "
          "afterlog");
    const struct process *hanging = run(AS_USER(1000) "srun -N3 echo ran");
    await_ends();
    shell("cd /opt/afterlog/bin; mv real afterlog");
    assert_exited(missing, 0);
    assert_exited(hanging, 0);
    assert_string_equal(missing->out.text, "ran\nran\nran\n");
    assert_string_equal(hanging->out.text, "ran\nran\nran\n");
    assert_string_equal(shell("sinfo --noheader --format=%%D%%t"), "3idle\n");
}

TEST(a_site_without_the_plugin_gets_the_same_from_prolog_and_epilog) {
    shell("for hook in task-prolog task-epilog srun-epilog; do "
          "printf '#!/bin/sh\\nafterlog slurm %%s -- \"$@\"\\nexit 0\\n' $hook >$hook; chmod 755 "
          "$hook; done");
    const char *srun = AS_USER(1000) MPI "-N3 --afterlog=off --task-prolog=/job/task-prolog "
                                         "--task-epilog=/job/task-epilog --epilog=/job/srun-epilog";
    assert_int_equal(count_in(run("%s ./heat-openmpi segv 1", srun)->err.text, CRASHED), 1);
    assert_string_equal(run("%s --quiet true", srun)->err.text, "");
    await_ends();
}

/* Returns a job whose rank 2 has been stuck for long enough to count. */
static int dump_stuck_job(void) {
    int job = submit(MPI "./heat-openmpi stuck 2");
    await_output(job, "reads shard 7");
    await(format(AS_USER(1000) "afterlog dump --job %d | grep -F '" STUCK "'", job));
    return job;
}

TEST(a_hang_is_explained_from_the_login_node_and_at_the_time_limit) {
    int dumped = dump_stuck_job();
    int job = submit(MPI "./heat-openmpi stuck 2");
    assert_contains(shell("afterlog dump --job %d", dumped), STUCK);
    assert_refused(run(AS_USER(1002) "afterlog dump --job %d", dumped), 1,
                   "belongs to another user");
    shell("scancel %d", dumped);
    await_output(job, "reads shard 7");
    shell("scontrol update JobId=%d EndTime=now+6", job);
    await_ends();
    assert_contains(shell("cat %d/out", job), "TIME LIMIT");
    assert_one_verdict(job, STUCK);
    assert_one_verdict(dumped, STUCK);
    assert_refused(run("afterlog dump --all-nodes 99999"), 1, "Slurm is not running job");
}

TEST(a_vanished_node_is_named_and_after_its_reboot_names_its_jobs) {
    int job = submit(MPI "./heat-openmpi endless");
    await_output(job, "step 2:");
    await(format("grep -qs '\"run\":\"slurm.%d.0' /stores/n2/1000/.running-n2", job));
    shell("/opt/cluster/cluster --cut 2");
    await(format("n=$(wc -c <%1$d/out); sleep 0.5; [ $n = $(wc -c <%1$d/out) ]", job));
    /* As Slurm does after SlurmdTimeout. */
    shell("scontrol update NodeName=n2 State=DOWN Reason=silent");
    await_ends();
    assert_one_verdict(job, "Verdict: rank 1 on n2 left nothing");
    shell("setsid /opt/cluster/cluster --boot 2");
    await(format(
        "grep 'job %d, step 0 had 1 rank here when the node went down' /root/collector-n2.log",
        job));
    const json_t *verdict =
        json_array_get(json_lines(shell("afterlog job --json --dir /stores %d", job)), 0);
    assert_verdict(verdict, "lost", "[1]");
    assert_member(verdict, "summary", "n2 went down, with rank 1");
    assert_string_equal(member_json(verdict, "suspect_hosts"), "[\"n2\"]");
    assert_contains(shell("afterlog nodes --dir /stores --no-legend -n 1"),
                    "it went down 1 time, with 1 job");
}

/* Rank N runs on node N+1. The planted node, n3, fails four programs, and `broken` fails on n1. */
TEST(among_fifty_jobs_only_the_planted_node_is_accused) {
    const char *user = AS_USER(1001);
    shell("for name in broken cfd md qcd fem; do cp heat-openmpi $name; done");
    static const char *const others[] = {"cfd", "md", "qcd", "fem"};
    for (int i = 0; i < 50; i++)
        submit_as(user, "",
                  i < 5    ? MPI "./broken segv 0"
                  : i < 11 ? format(MPI "./%s %s 2", others[i % 4], i % 2 ? "segv" : "assert")
                           : "srun hostname");
    await_ends();
    const json_t *hosts = json_lines(shell("%safterlog nodes --json", user));
    assert_int_equal(json_array_size(hosts), 3);
    assert_member(json_array_get(hosts, 0), "host", "n3");
    assert_member(json_array_get(hosts, 0), "advice", "check");
    for (size_t i = 1; i < 3; i++) {
        assert_false(member_is_set(json_array_get(hosts, i), "advice"));
        assert_string_equal(member_json(json_array_get(hosts, i), "evidence"), "[]");
    }
    assert_int_equal(json_array_size(json_lines(shell("%safterlog jobs --json", user))), 11);
    assert_contains(shell("%safterlog jobs", user),
                    "     5  broken: crash by SIGSEGV in misbehave (heat.c:");
    assert_contains(shell("afterlog jobs -F uid"), "1000\n1001\n");
    shell("%safterlog nodes --html >/out/nodes.html", user);
}

TEST(the_example_drains_a_node_for_a_hardware_fault_once) {
    const char *state_of_n3 = "sinfo --noheader --nodes=n3 --format='%t %E'";
    shell("ssh n3 'echo \"NVRM: Xid (PCI:0000:3b:00): 31, pid=1, name=a, x\" >>/tmp/kernel.log'");
    await("ssh n3 afterlog status | grep GPU");
    shell("ssh n3 afterlog-drain");
    assert_contains(shell("%s", state_of_n3), "idle");
    shell("ssh n3 'echo \"NVRM: Xid (PCI:0000:3b:00): 79, gone\" >>/tmp/kernel.log'");
    await("ssh n3 afterlog status | grep 'Xid 79'");
    shell("ssh n3 afterlog-drain");
    assert_contains(shell("%s", state_of_n3), "drain afterlog: GPU 0000:3b:00 had Xid 79");
    shell("scontrol update NodeName=n3 State=RESUME; ssh n3 afterlog-drain");
    assert_lacks(shell("%s", state_of_n3), "drain");
}

TEST(stores_on_the_nodes_are_gathered_beside_the_output) {
    int crashed = submit(MPI "./heat-openmpi segv 1");
    int healthy = submit("srun sleep 600 & srun --overlap hostname; kill $!");
    int stuck = dump_stuck_job();
    shell("scancel %d", stuck);
    await_ends();
    assert_one_verdict(stuck, STUCK);
    assert_one_verdict(crashed, CRASHED);
    assert_contains(shell("cat %d/out", crashed), format("/afterlog-%d.txt\n", crashed));
    assert_contains(shell(AS_USER(1000) "afterlog job --dir %1$d/afterlog-%1$d", crashed), CRASHED);
    assert_string_equal(files_of(healthy), "out\n");
}

static int release(__attribute__((unused)) void **state) {
    processes_release();
    return 0;
}

#define ON_HEAD(test) cmocka_unit_test_teardown(test, release)

static int run_on_head(bool is_shared) {
    const struct CMUnitTest shared[] = {
        ON_HEAD(a_failed_step_prints_one_verdict_and_nothing_is_written_beside_it),
        ON_HEAD(srun_on_a_login_node_prints_the_verdict_and_keeps_its_status),
        ON_HEAD(a_task_that_was_not_recorded_is_named_by_slurms_word),
        ON_HEAD(a_scripts_own_failure_is_told_after_that_of_a_step),
        ON_HEAD(mpirun_in_a_script_that_goes_on_gets_its_verdict_beside_the_output),
        ON_HEAD(a_healthy_jobs_output_is_byte_for_byte_the_same),
        ON_HEAD(the_option_overrides_the_site_and_the_script),
        ON_HEAD(a_task_starts_though_the_command_hangs_or_is_missing),
        ON_HEAD(a_site_without_the_plugin_gets_the_same_from_prolog_and_epilog),
        ON_HEAD(a_hang_is_explained_from_the_login_node_and_at_the_time_limit),
        ON_HEAD(among_fifty_jobs_only_the_planted_node_is_accused),
        ON_HEAD(the_example_drains_a_node_for_a_hardware_fault_once),
    };
    const struct CMUnitTest on_nodes[] = {
        ON_HEAD(stores_on_the_nodes_are_gathered_beside_the_output),
        ON_HEAD(a_vanished_node_is_named_and_after_its_reboot_names_its_jobs),
    };
    if (chdir("/job") < 0)
        return EXIT_FAILURE;
    return is_shared ? cmocka_run_group_tests(shared, NULL, NULL)
                     : cmocka_run_group_tests(on_nodes, NULL, NULL);
}

TEST(needs_root) {
    skip_unless(false, "needs root, for its namespaces and users");
}

/* Not by `run`, whose deadline is too short; the tests on the head have their own. */
static int run_cluster(const char *name, const char *store) {
    return system(format("out='" BUILD_DIR "/cluster-%1$s'; mkdir -p \"$out\"; "
                         "cp '" BUILD_DIR "/tests/test_cluster' \"$out\"; "
                         "SITE_PLUGIN='" PLUGIN "' SITE_STORE=%2$s exec setpriv --pdeathsig KILL "
                         "unshare --net --mount --uts --ipc --pid --kill-child --mount-proc "
                         "'" SOURCE_DIR "/tests/corpus/cluster' '" BUILD_DIR "' '' \"$out\" "
                         "/out/test_cluster %1$s",
                         name, store));
}

int main(int argc, char **argv) {
    const struct CMUnitTest skipped[] = {cmocka_unit_test(needs_root)};
    if (argc > 1)
        return run_on_head(strcmp(argv[1], "shared") == 0);
    if (geteuid() != 0)
        return cmocka_run_group_tests(skipped, NULL, NULL);
    int shared = run_cluster("shared", "/stores/%h");
    return run_cluster("local", "/var/lib/afterlog") || shared;
}
