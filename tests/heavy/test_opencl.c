/* The OpenCL layer, on PoCL. */
#include "tests/support/rig.h"

#define POCL "/etc/OpenCL/vendors/pocl.icd"
#define RUN "afterlog run --gpu --dir store "
#define TRACE "afterlog trace --dir store "

static void build(void) {
    skip_unless(access(BUILD_DIR "/libexec/afterlog/libafterlog-opencl.so", R_OK) == 0 &&
                    access(POCL, R_OK) == 0,
                "needs OpenCL's headers and PoCL");
    setenv("OCL_ICD_VENDORS", POCL, 1);
    shell("cc -g -I$SOURCE -I$SOURCE/libclient/include "
          "$SOURCE/tests/programs/runtimes/uses_opencl.c -lOpenCL -o app");
}

static const json_t *row_of(const char *name) {
    const json_t *row = element_with(json_lines(shell(TRACE "--json")), "name", name);
    assert_non_null(row);
    return row;
}

static const json_t *gpu_section(void) {
    return json_object_get(json_array_get(json_lines(shell("afterlog show --json --dir store")), 0),
                           "gpu");
}

TEST(a_healthy_run_is_unchanged_and_has_its_counts_and_bytes) {
    build();
    assert_string_equal(shell("./app healthy"), "1024, properties 0\n");
    static const char *const options[] = {"", "--no-preload"};
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        struct process *process = run(RUN "%s -- ./app healthy", options[i]);
        assert_exited(process, 0);
        assert_string_equal(process->out.text, "1024, properties 0\n");
        assert_string_equal(process->err.text, "");
        assert_int_equal(count_in(shell("afterlog list --json --dir store"), "\n"), i + 1);
        assert_number(row_of("scale"), "count", 10);
        assert_true(json_real_value(json_object_get(row_of("scale"), "gpu_us")) > 0);
        assert_number(row_of("clCreateKernel"), "count", 10);
        assert_number(row_of("host to device"), "bytes", 262144);
        assert_number(row_of("device to host"), "bytes", 262144 + 64 * 4 * 2);
        assert_string_equal(run(TRACE)->err.text, "");
        assert_false(member_is_set(gpu_section(), "first_failure"));
        assert_string_equal(as_text(json_object_get(gpu_section(), "launches")), "[]");
    }
    assert_string_equal(shell(TRACE "--compute --csv --no-header | cut -d, -f2 | xargs"),
                        "clBuildProgram clEnqueueNDRangeKernel clEnqueueReadBuffer "
                        "clEnqueueReadBufferRect clEnqueueWriteBuffer\n");
}

TEST(the_time_of_a_kernel_is_what_the_program_measures_itself) {
    build();
    long expected_ns = strtol(shell(RUN "-- ./app times_itself"), NULL, 10);
    assert_true(expected_ns > 0);
    assert_int_equal(
        (long)(json_real_value(json_object_get(row_of("scale"), "gpu_us")) * 1000 + 0.5),
        expected_ns);
}

TEST(a_kernel_that_writes_out_of_bounds_is_named_among_the_launches_in_flight) {
    build();
    struct process *process = run(RUN "-- ./app out_of_bounds");
    assert_died_of(process, SIGSEGV);
    assert_contains(process->err.text, "\nGPU 0: pthread-");
    assert_contains(process->err.text,
                    "3 launches since the last synchronization; a fault could be from any\n");
    assert_contains(process->err.text, " #3 in flight scatter\n");
    assert_contains(process->err.text, " #4 in flight scale\n");
}

TEST(the_first_failed_call_is_shown_and_a_wait_clears_only_what_it_covers) {
    build();
    struct process *process = run(RUN "-- ./app misuses");
    assert_exited(process, 3);
    assert_contains(process->err.text, ": clCreateKernel returned -46, CL_INVALID_KERNEL_NAME\n"
                                       "  Last failed call, at ");
    assert_contains(process->err.text, ": clEnqueueReadBuffer returned -30, CL_INVALID_VALUE\n"
                                       "  1 launch since the last synchronization\n");
    assert_contains(process->err.text, " #2 in flight scatter\n");
    assert_contains(process->err.text, "clEnqueueReadBuffer failed with -30: CL_INVALID_VALUE\n");
}

TEST(only_the_types_that_are_asked_for_are_traced) {
    build();
    shell("AFTERLOG_TRACE=all,-api " RUN "-- ./app healthy");
    assert_string_equal(shell(TRACE "--csv --no-header | cut -d, -f1 | sort | xargs"),
                        "copy copy kernel\n");
    assert_string_equal(shell("rm -r store; AFTERLOG_TRACE=off " RUN
                              "-- ./app healthy; afterlog list --json --dir store"),
                        "1024, properties 0\n");
}

TEST(a_wait_for_a_marker_clears_the_launches_before_it) {
    build();
    struct process *process = run(RUN "-- ./app waits_for_marker");
    assert_contains(process->err.text, "  1 launch since the last synchronization\n");
    assert_contains(process->err.text, " #2 in flight scatter\n");
}

TEST(work_that_the_program_cancels_is_no_fault) {
    build();
    struct process *process = run(RUN "-- ./app cancels");
    assert_exited(process, 0);
    assert_string_equal(process->err.text, "");
    assert_true(member_is_set(gpu_section(), "first_failure"));
    assert_false(member_is_set(gpu_section(), "fatal_failure"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_healthy_run_is_unchanged_and_has_its_counts_and_bytes),
        RIGGED(the_time_of_a_kernel_is_what_the_program_measures_itself),
        RIGGED(a_kernel_that_writes_out_of_bounds_is_named_among_the_launches_in_flight),
        RIGGED(the_first_failed_call_is_shown_and_a_wait_clears_only_what_it_covers),
        RIGGED(only_the_types_that_are_asked_for_are_traced),
        RIGGED(a_wait_for_a_marker_clears_the_launches_before_it),
        RIGGED(work_that_the_program_cancels_is_no_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
