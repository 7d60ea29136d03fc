/* Findings about the process itself: its limits, its files and its faults. */
#include <signal.h>
#include <sys/mount.h>

#include "tests/support/cgroup.h"
#include "tests/support/findings.h"

TEST(an_ordinary_crash_and_a_healthy_process_give_none) {
    start_collector();
    run(TROUBLES "null_pointer");
    assert_found_nothing();
    struct process *process = await_waiting(start(TROUBLES "waits"));
    shell("afterlog dump %d", process->pid);
    assert_found_nothing();
    assert_contains(
        member_text(json_array_get(json_object_get(last_incident(), "threads"), 0), "waits"),
        "in read of ");
}

TEST(the_descriptors_are_counted_or_else_the_complaint_tells) {
    start_collector();
    run(TROUBLES "descriptors abort");
    assert_found("descriptors: 64 of 64 descriptors are open; close some, or raise `ulimit -n`");
    assert_contains(shell("afterlog show --dir store"), "\n  Found: 64 of 64 descriptors are open");
    run(RUN "troubles descriptors");
    assert_found("descriptors: it ran out of its 64 descriptors");
}

TEST(words_that_a_program_has_printed_and_survived_are_no_evidence) {
    start_collector();
    run(TROUBLES "prints_and_faults 'open: Too many open files; Disk quota exceeded'");
    assert_found_nothing();
    run(RUN "sh -c 'echo open: Too many open files >&2; for i in 1 2 3; do echo retry $i >&2; "
            "done; exit 1'");
    assert_found_nothing();
    run(RUN
        "sh -c 'echo cannot open hemlock.csv >&2; echo \"free(): invalid pointer\" >&2; exit 1'");
    assert_found_nothing();
    assert_false(member_is_set(last_incident(), "dying_message"));
    run(TROUBLES "prints_and_aborts 'free(): invalid pointer'");
    assert_false(member_is_set(last_incident(), "dying_message"));
}

#define PANIC(place, message) "thread 'a' panicked at " place ":\n" message "\n"

TEST(of_rusts_panics_the_one_that_ended_the_program_counts) {
    run(RUN "troubles prints_and_exits \"" PANIC("a.rs:1:1", "survived") PANIC("b.rs:2:1", "fatal")
            PANIC("c.rs:3:1", "an Err value: Any { .. }") "\"");
    assert_member(last_incident(), "dying_message", "thread 'a' panicked at b.rs:2:1: fatal");
    assert_number(json_object_get(last_incident(), "place"), "line", 2);
}

TEST(the_address_space_has_a_limit) {
    start_collector();
    run(TROUBLES "address_space abort");
    assert_found("address_space: its address space is limited to 512 MiB, of which it has mapped");
}

TEST(a_user_has_limits_on_threads_and_locked_memory) {
    share_programs();
    shell("cp $BUILD/programs/troubles $BUILD/lib/libafterlog-preload.so bin");
    start_collector();
    assert_contains(
        run(AS_ALICE "LD_PRELOAD=bin/libafterlog-preload.so troubles locked_memory abort")
            ->err.text,
        "mlock");
    assert_contains(shell(AS_ALICE "afterlog run -- true; " AS_ALICE "afterlog show"),
                    "Found: its locked memory, which RDMA needs, is limited to 64 KiB");
    run(AS_ALICE "LD_PRELOAD=bin/libafterlog-preload.so troubles threads abort");
    shell(AS_ALICE "afterlog run -- true");
    assert_found("threads: the user may have 40 threads and processes on this node");
}

static void mount_small_disk(void) {
    skip_unless_root();
    shell("mkdir disk");
    assert_int_equal(mount("tmpfs", "disk", "tmpfs", 0, "size=1m"), 0);
}

static int remove_disk(void **state) {
    umount2("disk", MNT_DETACH);
    return rig_teardown(state);
}

TEST(a_full_file_system_is_named_also_after_the_exit) {
    mount_small_disk();
    start_collector();
    run(TROUBLES "fills_disk abort");
    assert_found(
        format("disk_full: the file system of %s/disk/output is full (1 MiB)", rig.folder));
    run(RUN "troubles fills_disk");
    assert_found(format("disk_full: the file system of %s/disk is full", rig.folder));
}

TEST(a_quota_is_known_by_its_complaint) {
    start_collector();
    run(RUN "troubles exceeds_quota");
    assert_found("quota: a disk quota is used up");
}

TEST(a_bus_error_names_the_file_and_what_is_wrong_with_it) {
    mount_small_disk();
    start_collector();
    assert_died_of(run("TRUNCATES=1 " TROUBLES "writes_mapping data"), SIGBUS);
    assert_found(
        format("at byte 4096 of the mapped file %s/data, which has only 4096", rig.folder));
    assert_died_of(run(TROUBLES "writes_mapping disk/data"), SIGBUS);
    assert_found("/disk/data, whose file system is full (1 MiB)");
    run(TROUBLES "null_pointer");
    assert_found_nothing();
}

TEST(an_illegal_instruction_is_told_from_a_trap) {
    start_collector();
    assert_died_of(run(TROUBLES "traps"), SIGILL);
    assert_found("trap: troubles has a deliberate trap here");
    assert_died_of(run(TROUBLES "lacks_instruction"), SIGILL);
    assert_found("instruction: troubles has an ");
}

TEST(a_stack_overflow_gives_the_sizes_and_the_callers) {
    start_collector();
    run("prlimit --stack=8388608 env " TROUBLES "large_frame");
    assert_found("stack: one large frame needed 64 MiB of stack, and the thread has 8 MiB");
    assert_true(member_is_set(json_object_get(last_incident(), "fault"), "stack_overflow"));
    assert_faulted_at(last_incident(), "large_frame", "troubles.c", "large_frame");
    run("prlimit --stack=1048576 env " TROUBLES "endless_recursion");
    assert_found("stack: the thread has used up its 1 MiB of stack");
}

TEST(a_library_that_was_unloaded_or_overwritten_is_named) {
    start_collector();
    assert_died_of(run(TROUBLES "calls_unloaded " PLUGIN), SIGSEGV);
    assert_found("unloaded: it called into plugin.so, which had been unloaded");
    shell("cp " PLUGIN " .");
    struct process *process = await_ready(start(TROUBLES "calls_after_wait ./plugin.so"));
    shell("cp " PLUGIN " .");
    assert_died_of(finish(process), SIGSEGV);
    assert_found(
        format("overwritten: %s/plugin.so was overwritten after it was loaded", rig.folder));
}

TEST(the_dying_message_heads_the_report) {
    start_collector();
    run(TROUBLES "fails_assertion");
    const char *message = member_text(last_incident(), "dying_message");
    assert_contains(message, "Assertion `returned == 7' failed.");
    assert_true(starts_with(shell("afterlog show --dir store"), message));
    run(TROUBLES "frees_twice");
    assert_true(
        starts_with(member_text(last_incident(), "dying_message"), "free(): double free detected"));
}

TEST(the_core_file_is_where_the_report_says) {
    skip_unless(strcmp(shell("cat /proc/sys/kernel/core_pattern"), "core\n") == 0 &&
                    run("prlimit --core=unlimited true")->status == 0,
                "this machine keeps no core file in the working directory");
    start_collector();
    run(TROUBLES "null_pointer");
    assert_false(member_is_set(last_incident(), "core"));
    run("prlimit --core=unlimited env " TROUBLES "null_pointer");
    const char *core = member_text(last_incident(), "core");
    assert_int_equal(access(core, R_OK), 0);
    assert_contains(shell("afterlog show --dir store"), format("Core file: %s\n", core));
}

#define IN_CGROUP "sh -c 'echo $$ >%s/cgroup.procs; exec env " TROUBLES

TEST(an_out_of_memory_kill_says_who_held_the_memory) {
    make_memory_cgroup();
    start_collector();
    struct process *holder = await_ready(start(IN_CGROUP "holds_memory 10'", cgroup));
    assert_died_of(run(IN_CGROUP "holds_memory 100'", cgroup), SIGKILL);
    assert_found("memory: its cgroup's limit of 32 MiB ran out, with ");
    assert_found(format(" MiB in troubles (pid %d)", holder->pid));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(an_ordinary_crash_and_a_healthy_process_give_none),
        RIGGED(the_descriptors_are_counted_or_else_the_complaint_tells),
        RIGGED(words_that_a_program_has_printed_and_survived_are_no_evidence),
        RIGGED(of_rusts_panics_the_one_that_ended_the_program_counts),
        RIGGED(the_address_space_has_a_limit),
        RIGGED(a_user_has_limits_on_threads_and_locked_memory),
        cmocka_unit_test_setup_teardown(a_full_file_system_is_named_also_after_the_exit, rig_setup,
                                        remove_disk),
        RIGGED(a_quota_is_known_by_its_complaint),
        cmocka_unit_test_setup_teardown(a_bus_error_names_the_file_and_what_is_wrong_with_it,
                                        rig_setup, remove_disk),
        RIGGED(an_illegal_instruction_is_told_from_a_trap),
        RIGGED(a_stack_overflow_gives_the_sizes_and_the_callers),
        RIGGED(a_library_that_was_unloaded_or_overwritten_is_named),
        RIGGED(the_dying_message_heads_the_report),
        RIGGED(the_core_file_is_where_the_report_says),
        cmocka_unit_test_setup_teardown(an_out_of_memory_kill_says_who_held_the_memory, rig_setup,
                                        remove_cgroup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
