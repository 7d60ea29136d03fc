#include "tests/support/nccl_jobs.h"

#include <signal.h>

void start_nccl_job(struct process *ranks[NCCL_RANKS], const char *variables,
                    const char *scenario) {
    if (!rig.collector)
        start_collector();
    shell("rm -rf store/*/* nccl-id");
    /* With a host of its own for each, NCCL lets the ranks share a GPU. */
    static int port = 29500;
    port++;
    for (int rank = 0; rank < NCCL_RANKS; rank++)
        ranks[rank] =
            start("%s RANK=%d WORLD_SIZE=%d MASTER_ADDR=localhost MASTER_PORT=%d "
                  "NCCL_HOSTID=host%d NCCL_SOCKET_IFNAME=lo afterlog run -q -- nccl_ranks %s",
                  variables, rank, NCCL_RANKS, port, rank, scenario);
}

static void end_job(struct process *ranks[NCCL_RANKS]) {
    for (int rank = 0; rank < NCCL_RANKS; rank++)
        kill(-ranks[rank]->pid, SIGTERM);
    for (int rank = 0; rank < NCCL_RANKS; rank++)
        finish(ranks[rank]);
}

void assert_stuck_nccl_rank_is_named(const char *variables) {
    struct process *ranks[NCCL_RANKS];
    start_nccl_job(ranks, variables, "trains stuck");
    const json_t *verdict =
        dump_until(await_stuck_pid(ranks[1]), " #6 and is in load_batch (nccl_ranks.c:");
    assert_verdict(verdict, "request", "[1]");
    assert_contains(member_text(verdict, "summary"), "ranks 0,2 have waited ");
    assert_contains(member_text(verdict, "summary"), "4 KiB)");
    assert_contains(member_text(verdict, "summary"), " in Broadcast #7 (");
    end_job(ranks);
    assert_verdict(verdict_of(""), "hang", "[1]");
}

void assert_skipped_nccl_collective_is_named(const char *variables) {
    struct process *ranks[NCCL_RANKS];
    start_nccl_job(ranks, variables, "trains skips");
    assert_verdict(
        dump_until(await_stuck_pid(ranks[1]),
                   "ranks 0,2 called Broadcast of 4 KiB with root 0; rank 1 called AllReduce"),
        "mismatch", "[1]");
    end_job(ranks);
}

void assert_killed_nccl_rank_is_named(const char *variables) {
    struct process *ranks[NCCL_RANKS];
    start_nccl_job(ranks, variables, "trains killed");
    assert_died_of(finish(ranks[1]), SIGKILL);
    const json_t *verdict = verdict_of("");
    assert_verdict(verdict, "killed", "[1]");
    assert_contains(shell("afterlog log --dir store %s",
                          member_text(json_object_get(verdict, "suspect"), "id")),
                    " nccl  AllReduce #6 (4 KiB)");
    kill(-ranks[0]->pid, SIGKILL);
    kill(-ranks[2]->pid, SIGKILL);
}
