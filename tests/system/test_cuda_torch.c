/* The CUDA adapter under the calls that PyTorch makes, against the doubles. */
#include <signal.h>

#include "tests/support/findings.h"
#include "tests/support/jobs.h"
#include "tests/support/traced.h"

#define SHOW "afterlog show --dir store "

static struct process *replay_with(const char *variables, const char *scenario) {
    skip_unless(has_adapter("cuda"), "the headers of CUDA and CUPTI were not found; set CUDA_HOME");
    shell("rm -rf store; mkdir store");
    return start("LD_LIBRARY_PATH=$BUILD/programs/cuda %s afterlog run --quiet --gpu --dir store "
                 "-- cuda_torch_replay %s",
                 variables, scenario);
}

static const struct process *replay(const char *scenario) {
    return finish(replay_with("", scenario));
}

TEST(a_watchdogs_polls_hide_no_hang_and_the_stuck_kernel_is_named) {
    struct process *process = await_ready(replay_with("AFTERLOG_HANG_TIMEOUT=3s", "hangs"));
    await_incidents("reason=hang", 1);
    const char *report = shell(SHOW);
    assert_int_equal(count_in(report, " in flight "), 1);
    assert_contains(report, " #51 in flight GPU 0 stream 0x1 ncclDevKernel_AllReduce");
    assert_lacks(finish(process)->err.text, "are lost");
}

TEST(getters_cost_no_callback) {
    /* Those of the launch, in the runtime and in the driver. */
    assert_string_equal(replay("counts_callbacks")->out.text, "4\n");
    assert_string_equal(
        finish(replay_with("AFTERLOG_CUDA_QUERIES=on", "counts_callbacks"))->out.text, "18\n");
}

TEST(a_call_that_succeeded_at_another_try_has_not_failed) {
    replay("retries");
    assert_lacks(shell(SHOW), "failed call");
    assert_found_nothing();
    replay("retries in_vain");
    assert_contains(shell(SHOW), "First failed call, at ");
    assert_contains(shell(SHOW),
                    ": cudaMalloc returned 2, out of memory; tried to allocate 2147483648 bytes");
    assert_found("gpu_memory: a GPU was out of memory when it asked for 2");
}

TEST(a_probe_that_was_not_retried_hides_no_later_failure) {
    replay("retries after_a_probe");
    const char *last = strstr(shell(SHOW), "Last failed call, at ");
    assert_non_null(last);
    assert_contains(last, "cudaMalloc returned 2");
}

TEST(work_without_times_is_counted_as_lost) {
    assert_contains(replay("loses_times")->err.text, "some CUDA times and sizes are lost");
    assert_contains(shell("afterlog log --dir store"), "the times of 1 kernels or copies are lost");
}

TEST(a_profiler_gets_its_records_and_launches_are_still_followed) {
    const struct process *process = replay("profiles");
    assert_string_equal(process->out.text, "the profiler has 7 records\n");
    assert_string_equal(process->err.text, "afterlog: CUDA is traced without times from here on: "
                                           "the program's profiler has taken them\n");
    assert_contains(totals(), "kernel,before,1,5.000,,0\n");
    assert_contains(totals(), "kernel,after,1,,,0\n");
}

TEST(a_profiler_that_subscribes_gets_all_of_cupti) {
    const struct process *process = replay("profiles and_subscribes");
    assert_string_equal(process->out.text, "the profiler has 7 records\n");
    assert_string_equal(
        process->err.text,
        "afterlog: CUDA is no longer traced: the program's profiler has taken CUPTI\n");
    assert_string_equal(open_launches(""), "");
    assert_lacks(totals(), "after");
}

TEST(a_device_assert_heads_the_report) {
    assert_exited(replay("asserts"), 1);
    assert_int_equal(json_array_size(incidents()), 2);
    assert_true(starts_with(shell(SHOW),
                            "On the GPU, at Indexing.cu:1553: Assertion `index < size` failed.\n"));
}

TEST(run_says_when_nothing_was_traced) {
    skip_unless(has_adapter("cuda"), "the headers of CUDA and CUPTI were not found; set CUDA_HOME");
    const struct process *process = run("afterlog run --gpu --dir store -- true");
    assert_exited(process, 0);
    assert_contains(process->err.text,
                    "nothing was traced on this node; this installation has no adapter for ");
    assert_string_equal(run("LD_LIBRARY_PATH=$BUILD/programs/cuda afterlog run --gpu --dir store "
                            "-- cuda_replay computes")
                            ->err.text,
                        "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_watchdogs_polls_hide_no_hang_and_the_stuck_kernel_is_named),
        RIGGED(getters_cost_no_callback),
        RIGGED(a_call_that_succeeded_at_another_try_has_not_failed),
        RIGGED(a_probe_that_was_not_retried_hides_no_later_failure),
        RIGGED(work_without_times_is_counted_as_lost),
        RIGGED(a_profiler_gets_its_records_and_launches_are_still_followed),
        RIGGED(a_profiler_that_subscribes_gets_all_of_cupti),
        RIGGED(a_device_assert_heads_the_report),
        RIGGED(run_says_when_nothing_was_traced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
