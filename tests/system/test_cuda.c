/* The CUDA adapter, against doubles of the driver and of CUPTI. */
#include "tests/support/traced.h"

#define DOUBLES "$BUILD/programs/cuda"
#define RUN_GPU "afterlog run --quiet --gpu --dir store -- "
#define SHOW "afterlog show --dir store "

static void need_adapter(void) {
    skip_unless(has_adapter("cuda"), "the headers of CUDA and CUPTI were not found; set CUDA_HOME");
}

static struct process *replay_with(const char *variables, const char *scenario) {
    need_adapter();
    shell("rm -rf store");
    return run("LD_LIBRARY_PATH=" DOUBLES " %s " RUN_GPU "cuda_replay %s", variables, scenario);
}

static const char *left_open_by(const char *scenario) {
    assert_exited(replay_with("", scenario), 0);
    return open_launches("");
}

static const json_t *stored(void) {
    return json_lines(shell("afterlog list --dir store --json"));
}

TEST(a_clean_run_has_every_time_and_size_under_the_names_of_its_launches) {
    const struct process *process = replay_with("CUDA_DOUBLE=holds_back", "computes");
    assert_exited(process, 0);
    assert_string_equal(process->out.text, "done\n");
    assert_string_equal(process->err.text, "");
    assert_string_equal(totals(), "api,cuLaunchCooperativeKernel,1,,,0\n"
                                  "api,cuLaunchKernelEx,1,,,0\n"
                                  "api,cuMemcpy2DAsync,1,,,0\n"
                                  "api,cuMemcpyAsync,1,,,0\n"
                                  "api,cuMemcpyHtoD,1,,,0\n"
                                  "api,cuMemcpyPeerAsync,1,,,0\n"
                                  "api,cuMemsetD8Async,1,,,0\n"
                                  "api,cudaDeviceSynchronize,1,,,0\n"
                                  "api,cudaLaunchKernel,1000,,,0\n"
                                  "api,cudaMemcpy,1,,,0\n"
                                  "copy,copy to device,2,4.000,8000,0\n"
                                  "copy,copy to host,1,2.000,8000,0\n"
                                  "copy,copy to peer,1,1.000,128,0\n"
                                  "copy,copy,1,2.000,4000,0\n"
                                  "copy,memset,1,1.000,64,0\n"
                                  "kernel,ex,1,5.000,,0\n"
                                  "kernel,saxpy,1000,5000.000,,0\n"
                                  "kernel,team,1,5.000,,0\n");
    assert_contains(shell(SHOW), "GPU 1: Double B (0000:3c:00)\n  No launch since the last sync");
}

TEST(a_sticky_error_is_one_marker_with_the_launches_since_the_last_wait) {
    const struct process *process = replay_with("", "faults");
    assert_exited(process, 3);
    assert_int_equal(count_in(process->err.text, "failed with 700"), 1);
    const json_t *list = stored();
    assert_int_equal(json_array_size(list), 2);
    assert_member(json_array_get(list, 0), "reason", "error");
    const char *report = shell(SHOW "%s", member_text(json_array_get(list, 0), "id"));
    assert_contains(report, "GPU 1: Double B (0000:3c:00)\n  First failed call, at ");
    assert_contains(report, ": cudaStreamSynchronize returned 700, a kernel used an illegal "
                            "address (cudaErrorIllegalAddress)\n  3 launches since the last");
    assert_contains(report, " #2 finished  before\n");
    assert_contains(report, " #3 in flight scatter\n");
    assert_contains(report, " #4 in flight after\n");
}

TEST(a_launch_that_meets_a_sticky_error_is_no_suspect) {
    assert_exited(replay_with("", "faults at_launch"), 3);
    const char *id = member_text(json_array_get(stored(), 0), "id");
    assert_string_equal(open_launches(id), "before;scatter;after;");
    assert_contains(shell(SHOW "%s", id), ": cudaLaunchKernel returned 710, an assertion failed");
}

TEST(probes_are_no_failures_and_a_failure_is_told_once) {
    assert_string_equal(left_open_by("probes"), "");
    assert_int_equal(json_array_size(stored()), 1);
    assert_contains(shell(SHOW), ": cudaLaunchKernel returned 9, the grid or the block has an");
    assert_string_equal(shell("afterlog log --dir store | grep -o '[a-zA-Z3]* failed with [0-9]*'"),
                        "cudaLaunchKernel failed with 9\ncuLaunchKernelEx failed with 1\n"
                        "cuMemcpy3D failed with 1\ncuModuleLoad failed with 301\n");
    assert_contains(shell(SHOW), "301: CUDA_ERROR_FILE_NOT_FOUND\n");
    assert_lacks(totals(), "cuStreamQuery");
    assert_contains(totals(), "kernel,too_wide,1,,,1\n");
    replay_with("AFTERLOG_CUDA_QUERIES=on", "probes");
    assert_contains(totals(), "api,cuStreamQuery,1,,,0\n");
    assert_contains(totals(), "api,cuPointerGetAttribute,1,,,0\n");
}

TEST(a_crash_shows_what_had_finished_and_what_was_in_flight) {
    assert_died_of(replay_with("", "crashes"), SIGSEGV);
    assert_contains(shell(SHOW), " #1 finished  early\n");
    assert_contains(shell(SHOW), " #2 in flight late\n");
}

TEST(a_wait_for_a_stream_covers_only_that_stream) {
    assert_string_equal(left_open_by("waits_for_streams"),
                        "open_busy;open_thread;open_legacy;open_destroyed;");
}

TEST(a_wait_for_an_event_covers_what_came_before_its_record) {
    assert_string_equal(left_open_by("waits_for_events"), "open_elsewhere;open_later;");
}

TEST(a_wait_for_a_context_covers_no_other) {
    assert_string_equal(left_open_by("waits_for_contexts"),
                        "open_neighbour;open_device;open_foreign;");
    assert_contains(shell(SHOW), "GPU 1: Double B (0000:3c:00), 3: Double D (0000:3e:00)\n");
}

TEST(only_a_blocking_copy_to_the_host_is_a_wait) {
    assert_string_equal(left_open_by("waits_by_copying"),
                        "open_elsewhere;open_later;copy to device;copy to host;");
}

TEST(a_wait_does_not_cover_a_launch_that_overlaps_it) {
    assert_string_equal(left_open_by("waits_during_a_launch"), "open_underway;open_meanwhile;");
}

TEST(a_graph_is_one_launch_and_its_capture_is_none) {
    assert_string_equal(left_open_by("runs_graphs"), "outside;beside;outside;graph;graph;");
    assert_contains(shell(SHOW), " #4 finished  GPU 1 stream 0x2 graph\n");
    assert_contains(shell(SHOW), " #5 in flight GPU 1 stream 0x2 graph\n");
    assert_contains(totals(), "copy,copy on device,2,4.000,64,0\n");
    assert_contains(totals(), "kernel,node,4,20.000,,0\n");
    assert_contains(run("afterlog trace --dir store")->err.text, "whose end was not seen");
    assert_string_equal(left_open_by("runs_graphs and_waits"), "");
    assert_string_equal(run("afterlog trace --dir store")->err.text, "");
}

TEST(threads_lose_no_launch_and_no_time) {
    assert_string_equal(left_open_by("launches_in_threads 5000"), "");
    assert_contains(totals(), "kernel,many,20000,100000.000,,0\n");
}

TEST(records_that_pile_up_cost_times_but_no_counts) {
    const struct process *process =
        replay_with("CUDA_DOUBLE=holds_back", "launches_in_threads 100000");
    assert_exited(process, 0);
    assert_int_equal(count_in(process->err.text, "afterlog: some CUDA times and sizes are lost"),
                     1);
    assert_contains(totals(), "kernel,many,400000,");
}

TEST(a_child_of_fork_neither_waits_nor_repeats_its_parents_work) {
    assert_exited(replay_with("CUDA_DOUBLE=holds_back", "forks"), 0);
    const char *child = shell(SHOW "%s", member_text(json_array_get(stored(), 0), "id"));
    assert_contains(child, "cudaLaunchKernel returned 3, CUDA is not initialized");
    assert_lacks(child, "parent");
    assert_contains(totals(), "kernel,parent,1,5.000,,0\n");
}

TEST(times_are_fetched_before_a_reset) {
    assert_exited(replay_with("", "resets"), 0);
    assert_contains(totals(), "kernel,last,1,5.000,,0\n");
}

TEST(a_flush_that_hangs_holds_up_neither_the_marker_nor_the_exit) {
    assert_exited(replay_with("CUDA_DOUBLE=hangs", "faults"), 3);
    assert_member(json_array_get(stored(), 0), "reason", "error");
}

TEST(the_drivers_log_is_recorded_and_not_printed) {
    assert_lacks(replay_with("", "logs")->err.text, "Block size");
    assert_contains(shell(SHOW), " cuda  driver error: Block size 2048 is over the limit, 100%s\n");
    assert_contains(shell(SHOW), " cuda  driver warning: a warning\n");
}

TEST(it_steps_aside_for_a_profiler_and_keeps_the_drivers_log) {
    const struct process *process = replay_with("CUDA_DOUBLE=taken", "computes");
    assert_exited(process, 0);
    assert_string_equal(process->out.text, "done\n");
    assert_string_equal(
        process->err.text,
        "afterlog: CUDA is not traced: a profiler or debugger already holds CUPTI\n");
    assert_exited(replay_with("CUDA_DOUBLE=taken", "logs"), 4);
    assert_contains(shell(SHOW), "driver error: Block size");
}

TEST(it_steps_aside_if_cupti_does_not_start) {
    const struct process *process = replay_with("CUDA_DOUBLE=broken", "computes");
    assert_exited(process, 0);
    assert_string_equal(process->err.text, "afterlog: CUDA is not traced: CUPTI does not start: "
                                           "CUPTI_ERROR_NOT_INITIALIZED\n");
}

TEST(records_of_an_unknown_version_are_not_read) {
    const struct process *process = replay_with("CUDA_DOUBLE=newer", "computes");
    assert_contains(process->err.text, "without times and sizes: CUPTI is version 990000, and");
    assert_int_equal(count_in(process->err.text, "\n"), 1);
    assert_contains(totals(), "kernel,saxpy,1000,,,0\n");
}

TEST(the_programs_own_cupti_is_preferred) {
    need_adapter();
    shell("cp " DOUBLES "/libcupti.so.* libcupti-of-a-wheel.so");
    const struct process *process = run(
        "LD_LIBRARY_PATH=" DOUBLES " LD_DEBUG=files " RUN_GPU
        "sh -c 'LD_PRELOAD=\"$LD_PRELOAD ./libcupti-of-a-wheel.so\" exec cuda_replay computes'");
    assert_exited(process, 0);
    assert_contains(process->err.text, "file=./libcupti-of-a-wheel.so");
    assert_lacks(process->err.text, "libcupti.so.");
    assert_contains(totals(), "kernel,saxpy,1000,5000.000,,0\n");
}

TEST(only_what_is_asked_for_is_traced_but_failures_always) {
    replay_with("AFTERLOG_TRACE=kernel", "computes");
    assert_lacks(totals(), "api,");
    assert_contains(totals(), "kernel,saxpy,1000,5000.000,,0\n");
    assert_exited(replay_with("AFTERLOG_TRACE=api CUDA_DOUBLE=forbids_activity", "computes"), 0);
    assert_lacks(totals(), "kernel,");
    assert_exited(replay_with("AFTERLOG_TRACE=off CUDA_DOUBLE=forbids_activity", "computes"), 0);
    assert_int_equal(json_array_size(stored()), 0);
    assert_exited(replay_with("AFTERLOG_TRACE=off", "faults"), 3);
    assert_contains(shell(SHOW), "GPU 1: Double B (0000:3c:00)\n  First failed call, at ");
    assert_contains(shell(SHOW), ": cudaStreamSynchronize returned 700");
}

TEST(the_adapter_links_nothing_of_nvidias_and_exports_one_function) {
    need_adapter();
    assert_lacks(shell("readelf -d $BUILD/libexec/afterlog/libafterlog-cuda.so"), "[libcu");
    assert_string_equal(
        shell("nm -D --defined-only $BUILD/libexec/afterlog/libafterlog-cuda.so | cut -d' ' -f3"),
        "InitializeInjection\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_clean_run_has_every_time_and_size_under_the_names_of_its_launches),
        RIGGED(a_sticky_error_is_one_marker_with_the_launches_since_the_last_wait),
        RIGGED(a_launch_that_meets_a_sticky_error_is_no_suspect),
        RIGGED(probes_are_no_failures_and_a_failure_is_told_once),
        RIGGED(a_crash_shows_what_had_finished_and_what_was_in_flight),
        RIGGED(a_wait_for_a_stream_covers_only_that_stream),
        RIGGED(a_wait_for_an_event_covers_what_came_before_its_record),
        RIGGED(a_wait_for_a_context_covers_no_other),
        RIGGED(only_a_blocking_copy_to_the_host_is_a_wait),
        RIGGED(a_wait_does_not_cover_a_launch_that_overlaps_it),
        RIGGED(a_graph_is_one_launch_and_its_capture_is_none),
        RIGGED(threads_lose_no_launch_and_no_time),
        RIGGED(records_that_pile_up_cost_times_but_no_counts),
        RIGGED(a_child_of_fork_neither_waits_nor_repeats_its_parents_work),
        RIGGED(times_are_fetched_before_a_reset),
        RIGGED(a_flush_that_hangs_holds_up_neither_the_marker_nor_the_exit),
        RIGGED(the_drivers_log_is_recorded_and_not_printed),
        RIGGED(it_steps_aside_for_a_profiler_and_keeps_the_drivers_log),
        RIGGED(it_steps_aside_if_cupti_does_not_start),
        RIGGED(records_of_an_unknown_version_are_not_read),
        RIGGED(the_programs_own_cupti_is_preferred),
        RIGGED(only_what_is_asked_for_is_traced_but_failures_always),
        RIGGED(the_adapter_links_nothing_of_nvidias_and_exports_one_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
