/* Where `afterlog run` stores and listens with no service, and how much it keeps. */
#include <signal.h>
#include <sys/mount.h>

#include "tests/support/copies.h"
#include "tests/support/rig.h"

#define OWN_STORE ".local/state/afterlog"
#define EXPIRE(store) "sed -i 's/\"time\": \"2.../\"time\": \"2001/' " store "/*/*/incident.json"

/* The rig unmounts this folder. */
static void mount_home(const char *options) {
    skip_unless(rig.has_own_var_tmp, "needs root, to mount");
    shell("mkdir store; mount -t tmpfs -o %s none store", options);
    setenv("HOME", format("%s/store", rig.folder), 1);
}

static void await_true(const char *condition) {
    shell("until %s; do sleep 0.01; done", condition);
}

static const char *listed_codes(const char *options) {
    return shell("afterlog list -q -F exit_code %s | xargs", options);
}

TEST(the_own_store_is_held_to_the_limits_but_keeps_what_is_kept) {
    run("afterlog run -- deaths exits 1");
    shell("afterlog keep");
    run("afterlog run -- deaths exits 2");
    shell(EXPIRE(OWN_STORE));
    assert_contains(run("afterlog run -- deaths exits 3")->err.text, "xited with code 3");
    await_true("[ \"$(afterlog list -F exit_code | xargs)\" = '1 3' ]");
}

TEST(a_run_that_ends_well_prunes_what_earlier_ones_left) {
    run("afterlog run -- deaths exits 1");
    struct model model = model_read(OWN_STORE);
    json_object_set_new(model.summary, "time", json_time(NS_PER_SECOND));
    for (uint32_t i = 0; i < 300; i++)
        model_write_copy(&model, OWN_STORE, i);
    model_done(&model);
    shell("touch -d yesterday " OWN_STORE "/*/.pruned");
    assert_string_equal(run("afterlog run -- true")->err.text, "");
    await_true("[ $(ls " OWN_STORE "/* | wc -l) = 1 ]");
}

TEST(a_run_does_not_wait_for_another_that_prunes) {
    run("afterlog run -- deaths exits 1");
    struct process *other = await_ready(
        start("flock " OWN_STORE "/%u/.pruned sh -c 'echo ready; read line'", geteuid()));
    shell(EXPIRE(OWN_STORE));
    assert_exited(run("afterlog run -- deaths exits 2"), 2);
    assert_string_equal(listed_codes(""), "1 2\n");
    finish(other);
}

TEST(nothing_is_deleted_from_a_named_store_or_beside_it) {
    run("afterlog run --dir named -- deaths exits 1");
    run("afterlog run --dir " OWN_STORE " -- deaths exits 1");
    shell(EXPIRE("named") "; " EXPIRE(OWN_STORE) "; touch -d yesterday " OWN_STORE "/*");
    run("afterlog run --dir named -- deaths exits 2");
    run("afterlog run --dir " OWN_STORE " -- deaths exits 2");
    assert_string_equal(listed_codes("--dir named"), "1 2\n");
    assert_string_equal(listed_codes(""), "1 2\n");
}

TEST(a_nearly_full_home_takes_a_crash_that_fits) {
    mount_home("size=256k");
    const char *said = run("afterlog run -- deaths segv")->err.text;
    assert_contains(said, "Crashed by SIGSEGV");
    assert_lacks(said, "cannot write");
    assert_contains(shell("afterlog list --dir store/" OWN_STORE), "SIGSEGV");
}

static void assert_falls_back(const char *command) {
    const struct process *well = run("%s -- echo ran", command);
    assert_exited(well, 0);
    assert_string_equal(well->out.text, "ran\n");
    assert_string_equal(well->err.text, "");
    const struct process *failed = run("%s -- deaths threads segv", command);
    assert_died_of(failed, SIGSEGV);
    assert_contains(failed->err.text, "idle_worker");
    assert_int_equal(count_in(failed->err.text, "cannot "), 1);
    assert_contains(shell("afterlog show"), "Crashed by SIGSEGV");
    assert_string_equal(shell("ls /dev/shm"), "");
}

TEST(a_read_only_home_costs_neither_the_run_nor_its_crash) {
    mount_home("ro");
    assert_falls_back("afterlog run");
    assert_string_equal(shell("stat -c %%a /var/tmp/*"), "700\n");
    assert_contains(shell("afterlog prune --max-age 1ms"), "max_age");
}

TEST(a_full_home_costs_neither_the_run_nor_its_crash) {
    mount_home("size=64k");
    run("dd if=/dev/zero of=store/filler");
    assert_falls_back("afterlog run");
}

TEST(a_home_that_cannot_be_made_costs_neither_the_run_nor_its_crash) {
    skip_unless(rig.has_own_var_tmp, "needs root, to mount");
    setenv("HOME", "/proc/nobody", 1);
    assert_falls_back("afterlog run");
}

TEST(a_full_named_store_gives_way_to_the_own_one) {
    skip_unless(rig.has_own_var_tmp, "needs root, to mount");
    shell("mkdir store; mount -t tmpfs -o size=64k none store");
    run("dd if=/dev/zero of=store/filler");
    assert_falls_back("afterlog run --dir store");
    assert_contains(shell("afterlog list --dir " OWN_STORE), "SIGSEGV");
}

TEST(a_named_store_that_cannot_be_used_is_passed_over_with_one_line) {
    const struct process *process = run("afterlog run --dir /dev/null/x -- deaths exits 3");
    assert_exited(process, 3);
    assert_int_equal(count_in(process->err.text, "cannot "), 1);
    assert_contains(process->err.text, "cannot use /dev/null/x");
    assert_string_equal(listed_codes(""), "3\n");
}

TEST(a_fallback_that_is_another_users_is_neither_read_nor_written) {
    mount_home("ro");
    run("afterlog run -- deaths exits 1");
    shell("chown %d /var/tmp/*", ALICE);
    assert_string_equal(listed_codes(""), "\n");
    assert_contains(shell("unshare -m sh -c 'mount -o bind,ro /tmp /tmp; "
                          "afterlog run -- deaths exits 2 2>&1; true'"),
                    "incidents are in /dev/shm/");
    assert_string_equal(listed_codes(""), "2\n");
    assert_string_equal(listed_codes("--dir /var/tmp"), "1\n");
}

TEST(with_nothing_writable_the_command_still_runs) {
    mount_home("ro");
    const char *sealed = "unshare -m sh -c 'for each in /tmp /var/tmp /dev/shm; do "
                         "mount -o bind,ro $each $each; done; exec afterlog run -- %s'";
    const struct process *well = run("%s", format(sealed, "echo ran"));
    assert_string_equal(well->out.text, "ran\n");
    assert_string_equal(well->err.text, "");
    const struct process *failed = run("%s", format(sealed, "deaths exits 3"));
    assert_exited(failed, 3);
    assert_contains(failed->err.text, "no collector could start");
}

TEST(a_full_folder_for_the_socket_is_passed_over) {
    skip_unless(rig.has_own_var_tmp, "needs root, to mount");
    shell("mount -o remount,size=4k /var/tmp");
    run("dd if=/dev/zero of=/var/tmp/filler");
    const char *said = run("afterlog run -- deaths segv")->err.text;
    assert_contains(said, "Crashed by SIGSEGV");
    assert_lacks(said, "cannot ");
    assert_string_equal(shell("ls /var/tmp"), "filler\n");
}

TEST(a_job_that_empties_tmpdir_is_still_recorded) {
    shell("mkdir scratch");
    const struct process *process = run("TMPDIR=$PWD/scratch afterlog run -- sh -c "
                                        "'rm -r $TMPDIR && exec deaths threads segv'");
    assert_died_of(process, SIGSEGV);
    assert_contains(process->err.text, "idle_worker");
}

TEST(a_removed_socket_is_made_again) {
    const struct process *process =
        run("afterlog run -- sh -c 'for i in 1 2; do rm -r ${AFTERLOG_SOCKET%%/*} || exit; "
            "until [ -S $AFTERLOG_SOCKET ]; do sleep 0.01; done; done; "
            "stat -c %%a ${AFTERLOG_SOCKET%%/*}; exec deaths threads segv'");
    assert_contains(process->out.text, "700\n");
    assert_contains(process->err.text, "idle_worker");
}

TEST(a_crash_is_reported_even_if_the_socket_cannot_be_made_again) {
    skip_unless(rig.has_own_var_tmp, "needs root, to mount");
    const struct process *process =
        run("afterlog run -- sh -c 'folder=${AFTERLOG_SOCKET%%/*}; mv $folder /var/tmp/moved; "
            "install -d -o %d $folder; rm $folder/* /var/tmp/moved/*; exec deaths segv'",
            ALICE);
    assert_contains(process->err.text, "Crashed by SIGSEGV");
}

TEST(the_socket_folder_of_a_killed_collector_is_removed_later) {
    skip_unless(rig.has_own_var_tmp, "needs root, to mount");
    struct process *killed = await_ready(start("afterlog run -- deaths waits"));
    shell("kill -9 $(cut -d ' ' -f 1 /proc/%d/task/*/children)", killed->pid);
    finish(killed);
    struct process *living = await_ready(start("afterlog run -- deaths waits"));
    shell("touch -d yesterday /var/tmp/*/*; afterlog run -- true");
    await_true("[ $(ls /var/tmp | wc -l) = 1 ]");
    assert_contains(end_with(living, SIGTERM)->err.text, "Terminated by SIGTERM");
}

TEST(the_report_masks_secrets_unless_told_not_to) {
    const char *command = "sh -c 'echo password=hunter2hunter2; exit 3'";
    assert_lacks(run("afterlog run -- %s", command)->err.text, "hunter2");
    assert_contains(run("afterlog run --no-redact -- %s", command)->err.text, "hunter2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(the_own_store_is_held_to_the_limits_but_keeps_what_is_kept),
        RIGGED(a_run_that_ends_well_prunes_what_earlier_ones_left),
        RIGGED(a_run_does_not_wait_for_another_that_prunes),
        RIGGED(nothing_is_deleted_from_a_named_store_or_beside_it),
        RIGGED(a_nearly_full_home_takes_a_crash_that_fits),
        RIGGED(a_read_only_home_costs_neither_the_run_nor_its_crash),
        RIGGED(a_full_home_costs_neither_the_run_nor_its_crash),
        RIGGED(a_home_that_cannot_be_made_costs_neither_the_run_nor_its_crash),
        RIGGED(a_full_named_store_gives_way_to_the_own_one),
        RIGGED(a_named_store_that_cannot_be_used_is_passed_over_with_one_line),
        RIGGED(a_fallback_that_is_another_users_is_neither_read_nor_written),
        RIGGED(with_nothing_writable_the_command_still_runs),
        RIGGED(a_full_folder_for_the_socket_is_passed_over),
        RIGGED(a_job_that_empties_tmpdir_is_still_recorded),
        RIGGED(a_removed_socket_is_made_again),
        RIGGED(a_crash_is_reported_even_if_the_socket_cannot_be_made_again),
        RIGGED(the_socket_folder_of_a_killed_collector_is_removed_later),
        RIGGED(the_report_masks_secrets_unless_told_not_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
