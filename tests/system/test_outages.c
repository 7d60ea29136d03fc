/* The collector, the store or shared memory is not there when it is needed. */
#include <errno.h>
#include <signal.h>
#include <sys/mount.h>

#include "tests/support/rig.h"

static void assert_whole_segfault(const json_t *incident) {
    assert_member(incident, "signal", "SIGSEGV");
    assert_numbered_records(incident, 1000);
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
}

TEST(a_collector_that_starts_later_saves_each_incident_once) {
    assert_contains(run("deaths segv")->err.text, "no collector is running");
    assert_exited(run("logging error_then_flood"), 0);
    assert_exited(run("deaths exits 3"), 3);
    assert_died_of(run("deaths raises 9"), SIGKILL);
    for (int start = 0; start < 2; start++) {
        start_collector();
        const json_t *list = incidents();
        assert_int_equal(json_array_size(list), 4);
        assert_whole_segfault(incident_at(list, 0));
        assert_faulted_at(incident_at(list, 1), "error_then_flood", "logging.c", "error");
        assert_number(incident_at(list, 2), "exit_code", 3);
        assert_member(incident_at(list, 3), "reason", "unknown");
        assert_numbered_records(incident_at(list, 3), 1000);
        assert_int_equal(count_segments(), 0);
        end_with(rig.collector, SIGKILL);
    }
}

TEST(running_clients_are_found_again_after_a_restart) {
    start_collector();
    struct process *crasher = await_ready(start("deaths threads segv"));
    struct process *idler = await_ready(start("deaths waits"));
    end_with(rig.collector, SIGKILL);
    start_collector();
    assert_died_of(finish(crasher), SIGSEGV);
    kill(idler->pid, SIGKILL);
    assert_int_equal(waitid(P_PID, (id_t)idler->pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 2);
    assert_non_null(frame_in_any_thread(incident_at(list, 0), "idle_worker"));
    assert_member(incident_at(list, 1), "reason", "killed");
}

TEST(an_idle_client_whose_segment_has_no_name_is_found) {
    struct process *process = await_ready(start("deaths waits"));
    shell("rm $(readlink /proc/%d/fd/* | grep /dev/shm/afterlog-)", process->pid);
    start_collector();
    end_with(process, SIGKILL);
    assert_numbered_records(only_incident(), 1000);
}

#define IN_PRIVATE_SHM(options, command) \
    "unshare --mount sh -c 'mount -t tmpfs " options " none /dev/shm; exec " command "'"

TEST(a_private_dev_shm_hides_nothing) {
    skip_unless_root();
    struct process *idler = await_ready(start(IN_PRIVATE_SHM("", "deaths waits")));
    start_collector();
    assert_died_of(run(IN_PRIVATE_SHM("", "deaths segv")), SIGSEGV);
    end_with(idler, SIGKILL);
    const json_t *list = incidents();
    assert_whole_segfault(incident_at(list, 0));
    assert_numbered_records(incident_at(list, 1), 1000);
}

TEST(two_collectors_leave_each_others_segments_alone) {
    run("deaths segv");
    shell("printf '[collector]\\nsocket = other.sock\\n[store]\\ndir = other\\n' >other.ini");
    struct process *other = start("afterlog-collectord --config other.ini");
    await_text(other, &other->err, "listening on");
    assert_exited(end_with(other, SIGTERM), 0);
    assert_int_equal(count_segments(), 1);
}

TEST(a_stopped_collector_holds_a_dying_process_only_until_the_deadline) {
    start_collector_with("", "crash_timeout = 200ms");
    suspend(rig.collector);
    assert_died_of(run("deaths segv"), SIGSEGV);
    assert_string_equal(run("logging requests_dump")->out.text,
                        format("dump gave %d\n", -ETIMEDOUT));
    kill(rig.collector->pid, SIGCONT);
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 2);
    assert_whole_segfault(incident_at(list, 0));
    assert_faulted_at(incident_at(list, 1), "requests_dump", "logging.c", "dump");
}

TEST(a_dying_process_stops_waiting_when_the_collector_dies) {
    start_collector_with("", "crash_timeout = 10min");
    suspend(rig.collector);
    struct process *process = start("deaths segv");
    await_text(process, &process->err, "SIGSEGV: incident");
    end_with(rig.collector, SIGKILL);
    assert_died_of(finish(process), SIGSEGV);
    start_collector();
    assert_whole_segfault(only_incident());
}

TEST(a_scheduler_that_signals_every_process_of_a_run_loses_nothing) {
    struct process *process = await_ready(start("afterlog run --dir store -- deaths waits"));
    shell("kill $(cat /proc/%d/task/*/children)", process->pid);
    assert_int_equal(waitid(P_PID, (id_t)process->pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_contains(finish(process)->err.text, "Terminated by SIGTERM");
}

/* With its own /dev/shm and /proc, or it would take this user's real incidents. */
#define RECOVER "unshare --pid --fork --mount-proc afterlog recover --dir store"

TEST(recover_saves_what_no_collector_did) {
    skip_unless_root();
    run("deaths segv");
    struct process *living = await_ready(start("logging errors_at_many_sites 1"));
    assert_int_equal(count_in(run(RECOVER)->err.text, "saved incident"), 2);
    assert_contains(run(RECOVER)->err.text, "nothing to save");
    const json_t *list = incidents();
    assert_whole_segfault(incident_at(list, 0));
    assert_member(incident_at(list, 1), "message", "site 1");
    assert_exited(finish(living), 0);
    assert_int_equal(count_segments(), 0);
}

TEST(dead_segments_cannot_fill_dev_shm) {
    skip_unless_root();
    assert_int_equal(mount(NULL, "/dev/shm", NULL, MS_REMOUNT, "size=64m"), 0);
    struct process *living = await_ready(start("deaths waits"));
    shell("for i in $(seq 150); do deaths exits 1 || true; done");
    assert_in_range(strtol(shell("du -sm /dev/shm"), NULL, 10), 4, 10);
    shell("test -e $(readlink /proc/%d/fd/* | grep -o '/dev/shm/afterlog-[-0-9a-f]*')",
          living->pid);
}

TEST(harmless_ends_do_not_erase_a_crash_and_what_goes_is_counted) {
    skip_unless_root();
    run("deaths segv");
    run("deaths exits 3");
    shell("for i in $(seq 140); do deaths exits_bare 0; done");
    assert_contains(run(RECOVER)->err.text, "records of 13 ended processes were removed to keep "
                                            "/dev/shm free; 0 of them had a failure");
    const json_t *list = incidents();
    assert_whole_segfault(incident_at(list, 0));
    assert_number(incident_at(list, 1), "exit_code", 3);
    assert_lacks(run(RECOVER)->err.text, "were removed");
    assert_string_equal(shell("ls /dev/shm"), "");
}

TEST(failed_exits_go_before_a_crash_and_the_next_collector_counts_them) {
    share_programs();
    run(AS_ALICE "deaths-static segv");
    shell("for i in $(seq 130); do " AS_ALICE "deaths-static exits 1 || true; done");
    start_collector();
    await_log(format("uid %d: while no collector ran, the records of 2 ended", ALICE));
    await_log("; 2 of them had a failure");
    await_log("SIGSEGV");
}

TEST(one_start_clears_all_that_many_deaths_at_once_have_left) {
    skip_unless_root();
    struct process *dying[40];
    for (size_t i = 0; i < ARRAY_SIZE(dying); i++)
        dying[i] = await_ready(start("deaths waits"));
    for (size_t i = 0; i < ARRAY_SIZE(dying); i++)
        end_with(dying[i], SIGKILL);
    /* Twice what they take. */
    shell("mount -o remount,size=$(($(du -sk /dev/shm | cut -f 1) * 2))k /dev/shm");
    run("deaths exits 0");
    assert_in_range(count_segments(), 1, ARRAY_SIZE(dying) / 4);
}

TEST(a_full_dev_shm_costs_nothing) {
    skip_unless_root();
    start_collector();
    assert_int_equal(mount(NULL, "/dev/shm", NULL, MS_REMOUNT, "size=20m"), 0);
    struct process *early = await_ready(start("logging errors_at_many_sites 0"));
    run("dd if=/dev/zero of=/dev/shm/filler bs=1M");
    assert_died_of(run("deaths segv"), SIGSEGV);
    assert_died_of(end_with(early, SIGTERM), SIGTERM);
    const json_t *list = incidents();
    assert_whole_segfault(incident_at(list, 0));
    assert_non_null(frame_in(faulting_thread(incident_at(list, 1)), "wait_for_test"));

    const struct process *without = run("deny memfd logging each_level");
    assert_exited(without, 1);
    assert_contains(without->err.text, "at warn");
}

TEST(records_that_find_no_shared_memory_are_counted) {
    start_collector();
    assert_died_of(run("AFTERLOG_RING_SIZE=8M sh -c 'ulimit -f 4096; exec deaths segv'"), SIGSEGV);
    assert_number(json_object_get(only_incident(), "losses"), "dropped", 1000);
}

static void mount_small_store(void) {
    shell("mkdir store; mount -t tmpfs -o size=1m none store");
}

TEST(a_full_store_keeps_the_evidence_until_there_is_room) {
    skip_unless_root();
    mount_small_store();
    start_collector_with("", "[retention]\nkeep_free = none");
    run("dd if=/dev/zero of=store/filler bs=4k count=254");
    assert_died_of(run("deaths segv"), SIGSEGV);
    assert_int_equal(settle(), -ENOSPC);
    await_log("No space left on device; it is kept");
    assert_string_equal(shell("afterlog list --json --dir store"), "");
    shell("rm store/filler");
    await_log("can be written again");
    assert_whole_segfault(only_incident());
    assert_string_equal(shell("find store/0/.partial -mindepth 1"), "");
}

TEST(a_read_only_store_keeps_the_oldest_within_the_bound) {
    skip_unless_root();
    mount_small_store();
    shell("mount -o remount,ro store");
    start_collector_with("", "[limits]\nmax_unsaved_size = 800K\n[retention]\nkeep_free = none");
    for (int code = 1; code <= 6; code++) {
        run("deaths exits %d", code);
        assert_int_equal(settle(), -EROFS);
    }
    await_log("over max_unsaved_size, as the store cannot be written (4 so far)");
    assert_int_equal(count_segments(), 2);
    shell("mount -o remount,rw store");
    await_log("can be written again");
    incidents();
    assert_string_equal(shell("afterlog list --dir store -F exit_code | xargs"), "1 2\n");
}

TEST(the_cause_of_death_survives_a_restart_before_it_is_stored) {
    shell("touch store");
    start_collector();
    struct process *process = await_ready(start("deaths waits"));
    settle();
    kill(process->pid, SIGKILL);
    await_log("cannot store an incident");
    end_with(rig.collector, SIGKILL);
    finish(process);
    shell("rm store");
    start_collector();
    assert_member(only_incident(), "reason", "killed");
}

TEST(a_store_that_hangs_holds_no_process_and_is_tried_again) {
    skip_unless_root();
    shell("mkdir store; truncate -s 16M disk");
    skip_unless(run("sh -c 'mkfs.ext4 -q disk && mount -o loop disk store && fsfreeze -f store && "
                    "fsfreeze -u store'")
                        ->status == 0,
                "cannot mount and freeze a loop device");
    start_collector_with("", "crash_timeout = 10min\nsymbolize_timeout = 2s\n[store]\ntimeout = "
                             "1ms\n[retention]\nkeep_free = none");
    /* Thaws when its input closes, also if the test fails. */
    struct process *freezer = await_ready(
        start("setsid -w sh -c 'fsfreeze -f store; echo ready; read line; fsfreeze -u store'"));
    assert_died_of(run("deaths segv"), SIGSEGV);
    assert_died_of(run("deaths segv"), SIGSEGV);
    await_log("timed out; it is kept");
    finish(freezer);
    await_log("can be written again");
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 2);
    assert_whole_segfault(incident_at(list, 1));
}

TEST(denied_system_calls_cost_neither_records_nor_the_faulting_stack) {
    const char *deny = "deny io_uring,ptrace,process_vm,pidfd,exit_info,close_range";
    start_collector_with(format("ASAN_OPTIONS=detect_leaks=0 %s", deny), "");
    assert_died_of(run("%s deaths threads segv", deny), SIGSEGV);
    const json_t *incident = only_incident();
    assert_whole_segfault(incident);
    assert_contains(as_text(json_object_get(incident, "notes")), "ptrace: Operation not permitted");
    assert_int_equal(count_segments(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_collector_that_starts_later_saves_each_incident_once),
        RIGGED(running_clients_are_found_again_after_a_restart),
        RIGGED(an_idle_client_whose_segment_has_no_name_is_found),
        RIGGED(a_private_dev_shm_hides_nothing),
        RIGGED(two_collectors_leave_each_others_segments_alone),
        RIGGED(a_stopped_collector_holds_a_dying_process_only_until_the_deadline),
        RIGGED(a_dying_process_stops_waiting_when_the_collector_dies),
        RIGGED(a_scheduler_that_signals_every_process_of_a_run_loses_nothing),
        RIGGED(recover_saves_what_no_collector_did),
        RIGGED(dead_segments_cannot_fill_dev_shm),
        RIGGED(harmless_ends_do_not_erase_a_crash_and_what_goes_is_counted),
        RIGGED(failed_exits_go_before_a_crash_and_the_next_collector_counts_them),
        RIGGED(one_start_clears_all_that_many_deaths_at_once_have_left),
        RIGGED(a_full_dev_shm_costs_nothing),
        RIGGED(records_that_find_no_shared_memory_are_counted),
        RIGGED(a_full_store_keeps_the_evidence_until_there_is_room),
        RIGGED(a_read_only_store_keeps_the_oldest_within_the_bound),
        RIGGED(the_cause_of_death_survives_a_restart_before_it_is_stored),
        RIGGED(a_store_that_hangs_holds_no_process_and_is_tried_again),
        RIGGED(denied_system_calls_cost_neither_records_nor_the_faulting_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
