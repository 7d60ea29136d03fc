/* Processes in their own pid and mount namespaces, with only the socket bound in. */
#include <signal.h>

#include "tests/support/rig.h"

#define CONTAIN "$SOURCE/tests/programs/contain image "

/* The debug data lies apart, and the library is found through an absolute link. */
static void start_with_image(void) {
    skip_unless_root();
    skip_unless(!IS_SANITIZED, "the sanitizer's library is not in the image");
    skip_unless(run("test -L /lib")->status == 0, "the image needs a merged /usr");
    shell("mkdir -p image/.debug image/lib image/real; cd image; cp $BUILD/programs/deaths "
          "$BUILD/programs/logging .; "
          "cp $BUILD/lib/libafterlog.so.1 real; ln -s /app/real/libafterlog.so.1 lib; "
          "objcopy --only-keep-debug deaths .debug/deaths.debug; strip deaths; objcopy "
          "--add-gnu-debuglink=.debug/deaths.debug deaths");
    start_collector_with("", "crash_timeout = 1min");
}

TEST(a_crash_has_every_stack_from_the_containers_own_files) {
    start_with_image();
    assert_exited(run(CONTAIN "/app/deaths threads segv"), 128 + SIGSEGV);
    const json_t *incident = only_incident();
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
    assert_non_null(frame_in_any_thread(incident, "idle_worker"));
    assert_numbered_records(incident, 1000);
    assert_member(incident, "executable", "/app/deaths");
    assert_in_range(member_integer(incident, "inner_pid"), 2, 100);
}

TEST(a_crash_is_held_while_files_are_read_that_may_end_with_it) {
    start_with_image();
    run(CONTAIN "sh -c '/app/deaths segv; : >/app/.debug/deaths.debug'");
    assert_faulted_at(only_incident(), "write_nowhere", "scenario.h", "segv");
}

TEST(symbols_outlive_a_container_that_has_ended) {
    start_with_image();
    struct process *process = await_ready(start(CONTAIN "/app/deaths waits exit"));
    settle();
    suspend(rig.collector);
    assert_exited(finish(process), 3);
    kill(rig.collector->pid, SIGCONT);
    const json_t *incident = only_incident();
    assert_faulted_at(incident, "waits", "deaths.c", "exit-later");
    assert_contains(shell("afterlog show --all --json"), "evidence_capture");
}

TEST(two_containers_with_the_same_pid_are_told_apart) {
    start_with_image();
    struct process *first =
        await_ready(start("AFTERLOG_JOB=first " CONTAIN "/app/deaths waits segv"));
    struct process *second = await_ready(start("AFTERLOG_JOB=second " CONTAIN "/app/deaths waits"));
    finish(first);
    settle();
    /* Its input stays open, or it could return before its namespace is torn down. */
    kill(second->pid, SIGKILL);
    await_log("job second");
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 2);
    assert_int_equal(member_integer(incident_at(list, 0), "inner_pid"),
                     member_integer(incident_at(list, 1), "inner_pid"));
    assert_member(incident_at(list, 0), "job", "first");
    assert_member(incident_at(list, 0), "reason", "crash");
    assert_member(incident_at(list, 1), "job", "second");
    assert_numbered_records(incident_at(list, 1), 1000);
}

TEST(a_private_dev_shm_that_lives_on_is_cleared_of_what_was_saved) {
    start_with_image();
    shell("mkdir /dev/shm/private; ln -s /dev/shm/private image/shm");
    run(CONTAIN "/app/deaths segv");
    assert_member(only_incident(), "reason", "crash");
    assert_string_equal(shell("ls /dev/shm/private"), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_crash_has_every_stack_from_the_containers_own_files),
        RIGGED(a_crash_is_held_while_files_are_read_that_may_end_with_it),
        RIGGED(symbols_outlive_a_container_that_has_ended),
        RIGGED(two_containers_with_the_same_pid_are_told_apart),
        RIGGED(a_private_dev_shm_that_lives_on_is_cleared_of_what_was_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
