/* The CUDA adapter, the NCCL plugin and NVML on a real NVIDIA GPU. tests/gpu/run starts this. */
#include <signal.h>
#include <time.h>

#include "tests/support/findings.h"
#include "tests/support/nccl_jobs.h"
#include "tests/support/traced.h"

#define RUN_GPU "afterlog run --quiet --gpu --dir store -- "
#define SHOW "afterlog show --dir store "
#define SCENE "$TEST_PYTHON -W ignore $SOURCE/scenes.py "
#define MEASUREMENTS 3

static void need_time(void) {
    if (time(NULL) > strtol(getenv("TEST_LAST_START") ?: "0", NULL, 10))
        fail_msg("not started: the earlier tests have used up the time");
}

/* Returns its name. */
static const char *need_gpu(void) {
    need_time();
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

TEST(an_incident_has_the_gpus_health) {
    play("crashes");
    const json_t *gpu = json_array_get(json_object_get(last_incident(), "gpus"), 0);
    assert_true(starts_with(member_text(gpu, "uuid"), "GPU-"));
    assert_true(member_integer(gpu, "memory_used") > 0);
    assert_found_nothing();
    print_message("result: %s\n", as_text(gpu));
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
        print_message("result: AFTERLOG_TRACE=%s: %ld ns (%+ld; the target is +1000)\n",
                      settings[i], ns, ns - plain);
    }
    /* Else the figures would be those of an adapter that has stepped aside. */
    assert_int_equal(total_of("kernel,empty", 3), 200001);
}

static void need_nccl(void) {
    need_time();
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

/* Returns its version. It is asked once, since it takes seconds to start. */
static const char *need_torch(void) {
    static char version[128];
    static bool is_known;
    need_time();
    if (!is_known)
        copy_string(version, sizeof version, run(SCENE "describes")->out.text);
    is_known = true;
    skip_unless(*version, "no PyTorch that can use a GPU; $TEST_PYTHON names another Python");
    return version;
}

static const struct process *play_torch(const char *scene) {
    need_torch();
    const struct process *process = run(RUN_GPU SCENE "%s", scene);
    assert_lacks(process->err.text, "afterlog: CUDA is not traced");
    return process;
}

/* No library's chatter has saved an error, and no probe counts as a failure. */
static void assert_healthy(const struct process *process, const char *output) {
    assert_exited(process, 0);
    assert_string_equal(process->out.text, output);
    assert_string_equal(shell("afterlog list --dir store --json reason=error"), "");
    assert_lacks(shell(SHOW), "failed call");
}

TEST(an_index_out_of_range_heads_the_report) {
    assert_exited(play_torch("indexes_out_of_range"), 1);
    const char *report = shell(SHOW);
    assert_true(starts_with(report, "On the GPU, at "));
    assert_contains(report, "in indexes_out_of_range at ");
    assert_contains(report, " returned 710, ");
}

TEST(out_of_memory_says_what_was_asked_and_who_held_it) {
    assert_exited(play_torch("runs_out_of_memory"), 1);
    assert_contains(shell(SHOW), " was out of memory when it asked for 4 TiB; of its ");
}

TEST(compiled_code_has_its_result_and_its_kernel) {
    assert_healthy(play_torch("compiles"), "3000\n");
    assert_contains(shell("afterlog trace --dir store --kernels"), "triton_");
}

TEST(graphs_have_their_result_and_lose_no_time) {
    const struct process *process = play_torch("replays_graph");
    assert_healthy(process, "100001\n");
    assert_int_equal(total_of("kernel,graph", 3), 200);
    assert_lacks(process->err.text, "are lost");
}

TEST(the_profiler_sees_the_gpu) {
    const struct process *process = play_torch("profiles");
    assert_healthy(process, "True\n");
    assert_contains(process->err.text, "the program's profiler has taken");
}

TEST(the_cost_of_a_training_step) {
    const char *version = need_torch();
    double plain = strtod(shell(SCENE "measures"), NULL);
    double recorded = strtod(shell("afterlog run -q --dir store -- " SCENE "measures"), NULL);
    double traced = strtod(play_torch("measures")->out.text, NULL);
    print_message("result: %s: a step takes %.2f ms; under run %+.1f%%, with --gpu %+.1f%%; the "
                  "target is +1%%\n",
                  version, plain / NS_PER_MS, 100 * (recorded / plain - 1),
                  100 * (traced / plain - 1));
    assert_contains(totals(), "kernel,");
}

TEST(a_stuck_rank_of_ddp_is_named) {
    need_torch();
    start_collector();
    struct process *ranks[2];
    /* With a host of its own for each, NCCL lets the ranks share a GPU. */
    for (int rank = 0; rank < 2; rank++)
        ranks[rank] =
            start("RANK=%d WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=%d NCCL_HOSTID=host%d "
                  "NCCL_SOCKET_IFNAME=lo " RUN_GPU SCENE "sticks",
                  rank, 20000 + getpid() % 9000, rank);
    assert_verdict(dump_until(await_stuck_pid(ranks[1]), "; rank 1 finished #"), "request", "[1]");
    for (int rank = 0; rank < 2; rank++)
        kill(-ranks[rank]->pid, SIGKILL);
}

/* Also of a test that has failed. Each incident's log holds its calls in order, to be replayed in
 * the doubles. */
static int keep_results(void **state) {
    run("sh -c 'to=$TEST_RESULTS/%s; for folder in store/*/*/; do test -d $folder && mkdir -p "
        "\"$to\" && "
        "cp -r $folder \"$to\" && id=$(basename $folder) && afterlog log --json --dir store $id "
        ">\"$to/$id.calls.json\"; done'",
        (const char *)*state);
    return rig_teardown(state);
}

#define KEPT(test) cmocka_unit_test_prestate_setup_teardown(test, rig_setup, keep_results, #test)

int main(void) {
    if (!getenv("TEST_RESULTS")) {
        fputs("start this through tests/gpu/run, or `make test-gpu`\n", stderr);
        return EXIT_FAILURE;
    }
    setenv("LD_LIBRARY_PATH", getenv("TEST_GPU_LIBRARIES") ?: "", true);
    const struct CMUnitTest tests[] = {
        KEPT(a_clean_run_has_its_result_its_times_and_no_failure),
        KEPT(an_illegal_address_names_its_kernel),
        KEPT(a_device_assert_names_its_kernel),
        KEPT(a_host_segfault_shows_the_work_in_flight),
        KEPT(a_refused_launch_is_the_first_failed_call),
        KEPT(an_incident_has_the_gpus_health),
        KEPT(the_cost_of_a_launch),
        KEPT(an_index_out_of_range_heads_the_report),
        KEPT(out_of_memory_says_what_was_asked_and_who_held_it),
        KEPT(compiled_code_has_its_result_and_its_kernel),
        KEPT(graphs_have_their_result_and_lose_no_time),
        KEPT(the_profiler_sees_the_gpu),
        KEPT(the_cost_of_a_training_step),
        KEPT(a_stuck_nccl_rank_is_named),
        KEPT(a_skipped_nccl_collective_is_named),
        KEPT(a_killed_nccl_rank_is_named),
        KEPT(a_stuck_rank_of_ddp_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
