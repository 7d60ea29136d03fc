/* With default settings, a recorded program behaves as it does alone. */
#include <signal.h>
#include <sys/mount.h>

#include "tests/support/rig.h"

#define RUN "afterlog run --dir store -- "
/* Runs where nobody else's segments can be recovered. */
#define RECOVER "unshare --pid --fork --mount-proc afterlog recover --dir store"

static void shrink_shm_to_dockers(void) {
    skip_unless_root();
    assert_int_equal(mount(NULL, "/dev/shm", NULL, MS_REMOUNT, "size=64m"), 0);
}

static void assert_crowd_is_recorded(void) {
    const json_t *incident = only_incident();
    assert_number(incident, "records", 256);
    assert_number(json_object_get(incident, "losses"), "dropped", 0);
    shell("rm -r store");
}

TEST(hundreds_of_threads_leave_a_small_shm_to_the_program) {
    shrink_shm_to_dockers();
    assert_exited(run(RUN "undisturbed-bare crowds_with_threads"), 3);
    assert_crowd_is_recorded();
    assert_exited(run(RUN "undisturbed-bare crowds_with_threads closed"), 3);
    assert_crowd_is_recorded();
    assert_exited(run("undisturbed crowds_with_threads"), 3);
    shell(RECOVER);
    assert_crowd_is_recorded();
}

TEST(hundreds_of_processes_do_too_and_the_last_ones_crash_is_saved) {
    shrink_shm_to_dockers();
    assert_exited(run(RUN "undisturbed-bare crowds_with_processes"), 0);
    assert_string_equal(message_at(records_of(only_incident()), 0), "process 255");
    shell("rm -r store");
    assert_exited(run("undisturbed crowds_with_processes"), 0);
    shell(RECOVER);
    assert_string_equal(message_at(records_of(only_incident()), 0), "process 255");
    assert_faulted_at(only_incident(), "write_nowhere", "scenario.h", "segv");
}

TEST(a_ring_that_cannot_grow_keeps_the_newest_records) {
    shrink_shm_to_dockers();
    assert_died_of(run("AFTERLOG_RING_SIZE=4M sh -c 'mount -o remount,size=6m /dev/shm; exec "
                       "undisturbed floods_then_crashes notes'"),
                   SIGSEGV);
    shell(RECOVER);
    const json_t *incident = only_incident();
    const json_t *records = records_of(incident);
    assert_string_equal(message_at(records, json_array_size(records) - 1), "line 29999 of a flood");
    assert_in_range(json_array_size(records), 1000, 20000);
    assert_number(json_object_get(incident, "losses"), "overwritten",
                  30002 - json_array_size(records));
}

TEST(a_static_copy_of_the_client_is_the_only_recorder_in_a_small_shm_too) {
    shrink_shm_to_dockers();
    assert_died_of(run(RUN "deaths-static segv"), SIGSEGV);
    assert_numbered_records(only_incident(), 1000);
}

TEST(a_dump_makes_no_call_fail) {
    start_collector();
    struct process *process = await_waiting(start("undisturbed waits_in_fragile_calls"));
    shell("afterlog dump %d", process->pid);
    assert_non_null(frame_in_any_thread(only_incident(), "wait_in_epoll"));
    assert_exited(finish(process), 0);
}

TEST(no_thread_goes_on_while_a_crash_is_saved) {
    static const char *const ways[] = {"quick_exit", "exec", "syscall"};
    start_collector_with("", "crash_timeout = 30s");
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        suspend(rig.collector);
        struct process *process =
            start("undisturbed crashes_beside_a_thread_that_ends_well %s", ways[i]);
        await_text(process, &process->err, "SIGSEGV: incident");
        proceed(process);
        kill(rig.collector->pid, SIGCONT);
        assert_died_of(finish(process), SIGSEGV);
        assert_int_equal(access("went-on", F_OK), -1);
        const json_t *threads = json_object_get(newest_incident(i + 1), "threads");
        assert_non_null(frame_in(json_array_get(threads, 1), "end_well_after_crash"));
        assert_lacks(as_text(json_array_get(threads, 1)), "interrupted");
    }
}

TEST(a_handler_on_our_signal_stack_has_the_room_of_its_thread) {
    assert_exited(run("sh -c 'ulimit -s 8192; exec undisturbed handles_with_a_large_frame'"), 0);
    assert_exited(
        run(RUN "sh -c 'ulimit -s 8192; exec undisturbed-bare handles_with_a_large_frame'"), 0);
}

TEST(a_child_that_runs_no_fork_handlers_has_its_own_records) {
    static const char *const ways[] = {"", "clone"};
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        assert_died_of(run("undisturbed forks_without_handlers %s", ways[i]), SIGABRT);
        const json_t *parent = newest_incident(2 * i + 2);
        assert_numbered_records(parent, 20);
        assert_number(parent, "records", 20);
        assert_number(json_object_get(parent, "losses"), "damaged", 0);
        assert_number(incident_at(incidents(), 2 * i), "records", 500);
    }
}

TEST(only_the_command_a_rank_or_a_linked_program_says_that_it_failed) {
    assert_string_equal(
        run(RUN "sh -c 'AFTERLOG_LEVEL=nonsense unmodified asserts 5 2>helper; true'")->out.text,
        "");
    assert_lacks(shell("cat helper"), "afterlog");
    assert_contains(run("afterlog run -q --dir store -- unmodified segv")->err.text,
                    "SIGSEGV: incident");
    assert_string_equal(
        run("AFTERLOG_CONSOLE=off afterlog run -q --dir store -- unmodified segv")->err.text, "");
    assert_string_equal(run("AFTERLOG_CONSOLE=off AFTERLOG_LEVEL=nonsense deaths fatal")->err.text,
                        "");
    assert_string_equal(run("afterlog run --error-on bad --dir store -- echo bad")->err.text, "");
}

TEST(one_kind_of_record_does_not_push_another_out) {
    static const char *const floods[][2] = {
        {"undisturbed-bare floods_then_crashes notes", "the only warning"},
        {"undisturbed-bare floods_then_crashes warnings", "the only note"},
        {"undisturbed floods_then_crashes notes", "the only warning"},
        {"undisturbed floods_then_crashes warnings", "the only note"},
        {"undisturbed floods_then_crashes spans", "the only warning"},
        {"undisturbed floods_then_crashes spans", "the only note"}};
    for (size_t i = 0; i < ARRAY_SIZE(floods); i++) {
        shell("rm -rf store; AFTERLOG_CONSOLE=off AFTERLOG_TRACE=all " RUN
              "%s >/dev/null 2>&1 || true",
              floods[i][0]);
        assert_true(member_integer(json_object_get(only_incident(), "losses"), "overwritten") >
                    10000);
        assert_contains(shell("afterlog log --dir store --grep only"), floods[i][1]);
    }
}

TEST(ctrl_c_and_a_closed_pipe_are_no_incident_on_an_old_kernel) {
    static const int signals[] = {SIGINT, SIGPIPE};
    static const char *const programs[] = {"undisturbed",
                                           "env PMI_RANK=1 " PRELOADED "undisturbed-bare"};
    start_collector_with("deny exit_info", "");
    for (size_t i = 0; i < ARRAY_SIZE(signals) * ARRAY_SIZE(programs); i++) {
        struct process *process =
            await_ready(start("env --default-signal %s waits", programs[i / 2]));
        settle();
        suspend(rig.collector);
        assert_died_of(end_with(process, signals[i % 2]), signals[i % 2]);
        kill(rig.collector->pid, SIGCONT);
    }
    assert_string_equal(as_text(incidents()), "[]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(hundreds_of_threads_leave_a_small_shm_to_the_program),
        RIGGED(hundreds_of_processes_do_too_and_the_last_ones_crash_is_saved),
        RIGGED(a_ring_that_cannot_grow_keeps_the_newest_records),
        RIGGED(a_static_copy_of_the_client_is_the_only_recorder_in_a_small_shm_too),
        RIGGED(a_dump_makes_no_call_fail),
        RIGGED(no_thread_goes_on_while_a_crash_is_saved),
        RIGGED(a_handler_on_our_signal_stack_has_the_room_of_its_thread),
        RIGGED(a_child_that_runs_no_fork_handlers_has_its_own_records),
        RIGGED(only_the_command_a_rank_or_a_linked_program_says_that_it_failed),
        RIGGED(one_kind_of_record_does_not_push_another_out),
        RIGGED(ctrl_c_and_a_closed_pipe_are_no_incident_on_an_old_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
