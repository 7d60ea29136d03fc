/* The client inside a program that does awkward things. */
#include <signal.h>
#include <sys/resource.h>

#include "tests/support/rig.h"

TEST(an_abort_inside_malloc_is_saved) {
    start_collector();
    assert_died_of(run("host aborts_in_malloc"), SIGABRT);
    assert_faulted_at(only_incident(), "aborts_in_malloc", "host.c", "malloc");
}

TEST(a_workers_stack_overflow_names_the_recursion) {
    start_collector();
    assert_died_of(run("host overflows_in_worker"), SIGSEGV);
    const json_t *incident = only_incident();
    assert_true(member_is_set(json_object_get(incident, "fault"), "stack_overflow"));
    assert_non_null(frame_in(faulting_thread(incident), "recurse"));
    assert_non_null(frame_in(faulting_thread(incident), "overflowing_worker"));
}

TEST(the_signal_stack_has_room_for_this_processors_registers) {
    assert_exited(run("host checks_signal_stack"), 0);
}

TEST(a_check_fits_the_smallest_thread_stack) {
    start_collector();
    assert_died_of(run("host fails_on_small_stack"), SIGABRT);
    assert_contains(member_text(only_incident(), "message"), "on a small stack");
}

TEST(thousands_of_threads_leave_memory_bounded) {
    start_collector();
    const struct process *process = run("host churns_threads");
    assert_exited(process, 1);
    assert_in_range(strtol(process->out.text, NULL, 10), 0, 1024);
    assert_number(json_object_get(only_incident(), "losses"), "dropped", 0);
}

TEST(threads_that_log_from_their_last_destructor_do_not_use_up_the_rings) {
    start_collector();
    assert_exited(run("AFTERLOG_RING_SIZE=16K host churns_threads late"), 1);
    assert_number(json_object_get(only_incident(), "losses"), "dropped", 0);
}

TEST(many_threads_crashing_at_once_give_one_incident) {
    start_collector();
    assert_died_of(run("host crashes_everywhere"), SIGSEGV);
    const json_t *incident = only_incident();
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
    assert_int_equal(json_array_size(json_object_get(incident, "threads")), 8);
}

TEST(the_first_failure_is_the_exit_status) {
    static const char *const others[] = {"", "abort"};
    start_collector_with("", "crash_timeout = 500ms");
    suspend(rig.collector);
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        struct process *process = start("host ends_while_another_thread_is_held %s", others[i]);
        await_text(process, &process->err, "SIGSEGV: incident");
        assert_died_of(finish(process), SIGSEGV);
    }
}

TEST(a_fault_in_the_handler_keeps_the_first_signal) {
    start_collector();
    struct process *process = await_ready(start("host truncates_segment 0"));
    settle();
    assert_died_of(finish(process), SIGFPE);
    const json_t *incident = only_incident();
    assert_number(incident, "pid", process->pid);
    assert_contains(as_text(json_object_get(incident, "notes")), "damaged its shared memory");
    assert_int_equal(count_segments(), 0);
}

TEST(records_are_salvaged_from_a_scribbled_segment) {
    start_collector();
    struct process *process = await_ready(start("host scribbles_on_segment 0"));
    settle();
    finish(process);
    assert_numbered_records(only_incident(), 1000);
}

TEST(a_header_that_is_scribbled_over_before_the_collector_reads_it_hides_nothing) {
    start_collector();
    suspend(rig.collector);
    struct process *process = await_ready(start("host scribbles_on_segment 0"));
    kill(rig.collector->pid, SIGCONT);
    settle();
    finish(process);
    assert_numbered_records(only_incident(), 1000);
}

TEST(a_program_that_reuses_every_descriptor_keeps_its_files) {
    start_collector();
    shell("mkdir data");
    assert_died_of(run("host closes_everything"), SIGSEGV);
    assert_string_equal(shell("find data -type f -size +0"), "");
    const json_t *incident = only_incident();
    assert_numbered_records(incident, 1000);
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
}

TEST(the_lowest_descriptor_stays_the_programs) {
    start_collector();
    assert_string_equal(shell("host keeps_low_descriptors_free 3>&- 2>/dev/null"), "3\n");
}

TEST(constructors_handlers_and_destructors_are_recorded) {
    static const char *const programs[] = {"host", "host-static"};
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        assert_exited(run("LOG_IN_CONSTRUCTOR=1 %s logs_everywhere", programs[i]), 1);
        const json_t *records = records_of(incident_at(incidents(), i));
        assert_string_equal(message_at(records, 0), "in a constructor");
        assert_string_equal(message_at(records, 1), format("in the handler of signal %d", SIGUSR1));
        assert_string_equal(message_at(records, 2), "in an exit handler");
        assert_string_equal(message_at(records, 3), "in a destructor");
    }
}

TEST(errno_and_floating_point_flags_are_untouched) {
    assert_exited(run("AFTERLOG_FILE=/nowhere/log host keeps_errno"), 0);
    start_collector();
    assert_exited(run("host keeps_errno"), 0);
}

TEST(a_closed_or_full_stderr_changes_nothing) {
    start_collector();
    assert_exited(run("host warns_into_closed_pipe"), 0);
    assert_died_of(run("host fails_with_full_stderr"), SIGABRT);
    assert_member(incident_at(incidents(), 1), "message", "nobody reads");
}

TEST(a_log_call_is_no_cancellation_point) {
    assert_exited(run("host is_cancelled"), 0);
}

TEST(a_signal_let_in_by_ppoll_still_ends_the_process) {
    assert_died_of(run("host waits_in_ppoll"), SIGTERM);
}

TEST(a_file_size_limit_does_not_kill_the_program) {
    assert_exited(run("sh -c 'ulimit -f 1; AFTERLOG_FILE=log exec logging warns a 2>/dev/null'"),
                  0);
}

TEST(a_core_dump_is_still_written) {
    struct rlimit core;
    getrlimit(RLIMIT_CORE, &core);
    skip_unless(core.rlim_max == RLIM_INFINITY &&
                    !strpbrk(shell("cat /proc/sys/kernel/core_pattern"), "/|@"),
                "core dumps are off, or do not go to the working directory");
    start_collector();
    assert_int_equal(run("sh -c 'ulimit -c unlimited; exec deaths segv'")->status,
                     W_EXITCODE(0, SIGSEGV) | WCOREFLAG);
    skip_unless(has_command("gdb"), "gdb is not installed");
    const char *seen =
        shell("gdb -nx -batch -ex 'p $_siginfo.si_code' $BUILD/programs/deaths core* 2>&1");
    assert_contains(seen, "write_nowhere");
    assert_contains(seen, format("$1 = %d", SEGV_MAPERR));
}

static void assert_messages(const json_t *incident, const char *expected) {
    const json_t *records = records_of(incident);
    const char *messages = "";
    for (size_t i = 0; i < json_array_size(records); i++)
        messages = format("%s%s;", messages, message_at(records, i));
    assert_string_equal(messages, expected);
}

TEST(a_child_has_its_own_identity_and_ring) {
    start_collector();
    const struct process *parent = run("forks child_crashes hook");
    assert_exited(parent, 1);
    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 2);
    const json_t *child = incident_at(list, 0);
    assert_number(child, "pid", strtol(parent->out.text, NULL, 10));
    assert_member(json_object_get(child, "annotations"), "inherited", "yes");
    assert_messages(child, "hook 0;child 0;child 1;child 2;child 3;child 4;");
    assert_number(incident_at(list, 1), "pid", parent->pid);
    assert_messages(incident_at(list, 1), "parent 0;parent 1;parent 2;parent 3;");
}

TEST(a_child_that_never_logged_still_gives_its_stack) {
    start_collector();
    assert_exited(run("forks silent_child_crashes"), 0);
    assert_faulted_at(only_incident(), "write_nowhere", "scenario.h", "segv");
}

TEST(a_daemon_is_recorded_after_its_parent_has_gone) {
    start_collector();
    struct process *process = await_ready(start("forks daemonizes"));
    assert_int_equal(waitid(P_PID, (id_t)process->pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    settle();
    finish(process);
    assert_messages(only_incident(), "daemon 0;");
}

TEST(helpers_forked_while_threads_log_are_no_incidents) {
    start_collector();
    assert_exited(run("forks runs_helpers"), 0);
    assert_string_equal(as_text(incidents()), "[]");
    assert_int_equal(count_segments(), 0);
}

TEST(exec_is_no_death) {
    start_collector();
    struct process *process = await_ready(start("forks becomes 'echo ready; read line'"));
    settle();
    end_with(process, SIGKILL);
    assert_int_equal(json_array_size(incidents()), 0);

    /* Also when the collector learns of both programs only after the end. */
    suspend(rig.collector);
    assert_died_of(run("forks becomes 'exec deaths raises 9'"), SIGKILL);
    kill(rig.collector->pid, SIGCONT);
    assert_member(only_incident(), "command", "deaths raises 9");
    assert_int_equal(count_segments(), 0);
}

#define WITH_ARCHIVE \
    "-D_GNU_SOURCE -I$SOURCE/libclient/include $BUILD/lib/libafterlog.a -pthread -lrt -ldl"

TEST(a_plug_in_with_the_static_library_inside_may_be_closed) {
    skip_unless(!IS_SANITIZED, "a sanitized client needs its runtime linked in");
    shell("gcc -shared -fPIC $SOURCE/tests/programs/kernel.c -o kernel.so " WITH_ARCHIVE "\n"
          "printf '#include <dlfcn.h>\\nint main(void) { return dlclose(dlopen(\"./kernel.so\", "
          "RTLD_NOW)); }' | gcc -x c - -o main -ldl");
    assert_exited(run("./main"), 0);
}

TEST(a_static_program_and_its_plug_in_share_one_instance) {
    skip_unless(!IS_SANITIZED, "a sanitized client needs its runtime linked in");
    shell("gcc -shared -fPIC -I$SOURCE/libclient/include $SOURCE/tests/programs/kernel.c -o "
          "kernel.so -L$BUILD/lib -Wl,-rpath,$BUILD/lib -lafterlog\n"
          "gcc $SOURCE/tests/programs/loader.c -o loader $(sed -n 's/^Libs.private://p' "
          "$SOURCE/libclient/afterlog.pc.in) " WITH_ARCHIVE);
    start_collector();
    assert_died_of(run("./loader unloads ./kernel.so"), SIGSEGV);
    assert_messages(only_incident(), "the plug-in got 42 and a string;");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(an_abort_inside_malloc_is_saved),
        RIGGED(a_workers_stack_overflow_names_the_recursion),
        RIGGED(the_signal_stack_has_room_for_this_processors_registers),
        RIGGED(a_check_fits_the_smallest_thread_stack),
        RIGGED(thousands_of_threads_leave_memory_bounded),
        RIGGED(threads_that_log_from_their_last_destructor_do_not_use_up_the_rings),
        RIGGED(many_threads_crashing_at_once_give_one_incident),
        RIGGED(the_first_failure_is_the_exit_status),
        RIGGED(a_fault_in_the_handler_keeps_the_first_signal),
        RIGGED(records_are_salvaged_from_a_scribbled_segment),
        RIGGED(a_header_that_is_scribbled_over_before_the_collector_reads_it_hides_nothing),
        RIGGED(a_program_that_reuses_every_descriptor_keeps_its_files),
        RIGGED(the_lowest_descriptor_stays_the_programs),
        RIGGED(constructors_handlers_and_destructors_are_recorded),
        RIGGED(errno_and_floating_point_flags_are_untouched),
        RIGGED(a_closed_or_full_stderr_changes_nothing),
        RIGGED(a_log_call_is_no_cancellation_point),
        RIGGED(a_signal_let_in_by_ppoll_still_ends_the_process),
        RIGGED(a_file_size_limit_does_not_kill_the_program),
        RIGGED(a_core_dump_is_still_written),
        RIGGED(a_child_has_its_own_identity_and_ring),
        RIGGED(a_child_that_never_logged_still_gives_its_stack),
        RIGGED(a_daemon_is_recorded_after_its_parent_has_gone),
        RIGGED(helpers_forked_while_threads_log_are_no_incidents),
        RIGGED(exec_is_no_death),
        RIGGED(a_plug_in_with_the_static_library_inside_may_be_closed),
        RIGGED(a_static_program_and_its_plug_in_share_one_instance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
