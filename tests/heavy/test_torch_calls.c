/* The recorder of torch.distributed, on each real PyTorch in $TEST_TORCHES. */
#include "tests/support/jobs.h"

static const char *torch;

/* Two ranks in a network of their own. Each one's output goes to a file. */
static struct process *start_ranks(const char *recorder, const char *arguments) {
    return start("unshare --net sh -c 'ip link set lo up; for rank in 0 1; do RANK=$rank %s "
                 "%s/bin/python -W ignore "
                 "$SOURCE/tests/programs/python/collectives.py %s | tee out.$rank & done; wait'",
                 recorder, torch, arguments);
}

static const char *results(void) {
    return shell("cat out.0 out.1 | grep -v '^stuck\\|^.Gloo'");
}

TEST(every_kind_of_call_is_recorded_and_no_result_changes) {
    skip_unless_root();
    skip_unless(*torch, "PyTorch needs micromamba, or TORCH=FOLDER");
    static const char *const variables[][2] = {{"WORLD_SIZE", "2"},
                                               {"MASTER_ADDR", "127.0.0.1"},
                                               {"MASTER_PORT", "29500"},
                                               {"GLOO_SOCKET_IFNAME", "lo"},
                                               {"OMP_NUM_THREADS", "1"}};
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
        setenv(variables[i][0], variables[i][1], true);
    const char *problems = finish(start_ranks("", ""))->err.text;
    const char *plain = results();
    if (count_in(plain, "\n") != 11)
        fail_msg("%s\n%.3000s", plain, problems);

    start_collector();
    struct process *job = start_ranks("afterlog run --", "stuck");
    const json_t *verdict = dump_until(await_stuck_pid(job), " (68 B); rank 1 finished #");
    assert_verdict(verdict, "request", "[1]");
    assert_contains(member_text(verdict, "summary"), " and is in load_batch (collectives.py:");
    const char *id = member_text(json_object_get(verdict, "suspect"), "id");
    assert_lacks(shell("afterlog show --json --dir store %s", id), "\"pending\"");
    const char *log = shell("afterlog log --dir store %s | sed -n 's/.* torch  //p'", id);
    static const char *const calls[] = {"all_gather #1 (group pair, 24 B)\n",
                                        "reduce_scatter #2 (group pair, 40 B)\n",
                                        "all_to_all #3 (group pair, 56 B)\n",
                                        "send to rank 0, tag 3 (group pair, 36 B)\n",
                                        "recv from rank 0, tag 3 (group pair, 36 B)\n",
                                        "broadcast #4 (root 1, group pair, 36 B)\n",
                                        "monitored_barrier #5 (group pair)\n",
                                        " (500 B)\n",         /* DDP's gradients */
                                        "\nreduce_scatter #", /* FSDP's */
                                        " (44 B)\n",
                                        " (52 B)\n" /* functional, and compiled */};
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        assert_contains(log, calls[i]);
    assert_int_equal(count_in(log, "reduce_scatter #"), 2);
    shell("touch go");
    finish(job);
    assert_string_equal(results(), plain);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(every_kind_of_call_is_recorded_and_no_result_changes)};
    auto_free char *folders = xstrdup(getenv("TEST_TORCHES") ?: "");
    int failed = 0;
    for (char *rest = folders; (torch = strsep(&rest, ":"));)
        failed += cmocka_run_group_tests_name(torch, tests, NULL, NULL);
    return failed;
}
