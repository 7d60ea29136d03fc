/* The CUDA adapter and the NCCL plugin on a real NVIDIA GPU. */
#include "tests/support/nccl_jobs.h"
#include "tests/support/traced.h"

#define RUN_GPU "afterlog run --quiet --gpu --dir store -- "
#define SHOW "afterlog show --dir store "
#define MEASUREMENTS 5

/* Returns its name. */
static const char *need_gpu(void) {
    skip_unless(has_adapter("cuda"), "the headers of CUDA and CUPTI were not found; set CUDA_HOME");
    skip_unless(has_command("gpu_kernels"), "nvcc was not found");
    const struct process *probe = run("gpu_kernels describes");
    const char *why = probe->err.text;
    skip_unless(probe->status == 0, format("no usable GPU: %.*s", (int)strcspn(why, "\n"), why));
    return probe->out.text;
}

static struct process *play(const char *scenario) {
    need_gpu();
    struct process *process = run(RUN_GPU "gpu_kernels %s", scenario);
    assert_lacks(process->err.text, "afterlog: CUDA is not traced");
    return process;
}

/* A column of totals(), counted from 1. */
static double total_of(const char *row, int column) {
    return strtod(shell("echo '%s' | grep '^%s,' | cut -d, -f%d", totals(), row, column), NULL);
}

static void assert_fault(const char *scenario, const char *failure, const char *launches) {
    assert_exited(play(scenario), 3);
    const json_t *list = json_lines(shell("afterlog list --dir store --json"));
    assert_int_equal(json_array_size(list), 2);
    assert_member(json_array_get(list, 0), "reason", "error");
    const char *id = member_text(json_array_get(list, 0), "id");
    assert_contains(shell(SHOW "%s", id), failure);
    assert_lacks(shell(SHOW "%s", id), "First fatal error");
    assert_string_equal(open_launches(id), launches);
}

TEST(a_clean_run_has_its_result_its_times_and_no_failure) {
    const struct process *process = play("computes");
    assert_exited(process, 0);
    assert_string_equal(process->out.text, "110\n");
    assert_int_equal(total_of("kernel,increment", 3), 110);
    assert_true(total_of("kernel,increment", 4) > 0);
    assert_int_equal(total_of("kernel,graph", 3), 5);
    assert_int_equal(total_of("copy,copy to device", 5), 4 << 20);
    assert_int_equal(total_of("copy,copy to host", 5), 4 << 20);
    assert_int_equal(total_of("api,cudaMemcpy", 3), 2);
    assert_lacks(open_launches(""), "increment");
    assert_lacks(open_launches(""), "graph");
    const char *gpu = need_gpu();
    assert_contains(shell(SHOW), format("GPU 0: %.*s (", (int)strcspn(gpu, ","), gpu));
    assert_lacks(shell(SHOW), "First failed call");
}

TEST(an_illegal_address_names_its_kernel) {
    assert_fault("writes_nowhere", "cudaDeviceSynchronize returned 700", "scatter;");
}

TEST(a_device_assert_names_its_kernel) {
    assert_fault("asserts", "cudaDeviceSynchronize returned 710", "insist;");
}

TEST(a_host_segfault_shows_the_work_in_flight) {
    assert_died_of(play("crashes"), SIGSEGV);
    assert_string_equal(open_launches(""), "spin;");
    assert_contains(shell(SHOW), " in flight spin\n");
}

TEST(a_refused_launch_is_the_first_failed_call) {
    assert_exited(play("launches_too_wide"), 3);
    assert_contains(shell(SHOW), ": cudaLaunchKernel returned ");
    assert_string_equal(open_launches(""), "");
    print_message("result: the driver's log gave %zu lines on a refused launch\n",
                  count_in(shell("afterlog log --dir store"), " cuda  driver "));
}

static long best_launch_ns(const char *prefix) {
    long best = 0;
    for (int i = 0; i < MEASUREMENTS; i++) {
        long ns = strtol(shell("%s gpu_kernels measures", prefix), NULL, 10);
        best = i && best < ns ? best : ns;
    }
    return best;
}

TEST(the_cost_of_a_launch) {
    static const char *const settings[] = {"off", "api", "kernel", "all"};
    const char *gpu = need_gpu();
    long plain = best_launch_ns("");
    print_message("result: %s: an empty kernel takes %ld ns without afterlog\n", gpu, plain);
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        long ns = best_launch_ns(format("AFTERLOG_TRACE=%s " RUN_GPU, settings[i]));
        print_message("result: AFTERLOG_TRACE=%s: %ld ns (%+ld)\n", settings[i], ns, ns - plain);
    }
    /* Else the figures would be those of an adapter that has stepped aside. */
    assert_int_equal(total_of("kernel,empty", 3), 200001);
}

static void need_nccl(void) {
    const struct process *probe = run("nccl_ranks trains");
    skip_unless(probe->status == 0, "no usable GPU, or no libnccl.so.2 on LD_LIBRARY_PATH");
}

TEST(a_stuck_nccl_rank_is_named) {
    need_nccl();
    assert_stuck_nccl_rank_is_named("");
    assert_stuck_nccl_rank_is_named("AFTERLOG_NCCL_KERNELS=on");
}

TEST(a_skipped_nccl_collective_is_named) {
    need_nccl();
    assert_skipped_nccl_collective_is_named("");
}

TEST(a_killed_nccl_rank_is_named) {
    need_nccl();
    assert_killed_nccl_rank_is_named("");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_clean_run_has_its_result_its_times_and_no_failure),
        RIGGED(an_illegal_address_names_its_kernel),
        RIGGED(a_device_assert_names_its_kernel),
        RIGGED(a_host_segfault_shows_the_work_in_flight),
        RIGGED(a_refused_launch_is_the_first_failed_call),
        RIGGED(the_cost_of_a_launch),
        RIGGED(a_stuck_nccl_rank_is_named),
        RIGGED(a_skipped_nccl_collective_is_named),
        RIGGED(a_killed_nccl_rank_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
