/* One job on two collectors, with their own host names and clocks that are minutes apart. */
#include <signal.h>

#include "collectord/cli/service.h"
#include "tests/support/jobs.h"

#define ON_NODE                                                                         \
    "ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=$BUILD/programs/skewed_clock.so " \
    "CLOCK_SKEW=%d "

/* Ranks 0 and 1 are on the first, whose clock is behind. Both write to one shared folder. */
static const struct {
    const char *name;
    int skew;
} nodes[] = {{"early", -300}, {"late", 300}};

static struct process *ranks[4];

/* Each of `scenes` is what that rank does once its input ends. */
static void start_job(const char *const scenes[4]) {
    skip_unless_root();
    for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
        shell("printf '[collector]\\nsocket = %1$s/%2$s.sock\\n[store]\\ndir = "
              "%1$s/store/%%%%h\\n' >%2$s.ini",
              rig.folder, nodes[i].name);
        struct process *collector = start(
            ON_NODE "unshare --uts sh -c 'hostname %s; exec afterlog-collectord --config %s.ini'",
            nodes[i].skew, nodes[i].name, nodes[i].name);
        await_text(collector, &collector->err, "listening on");
    }
    for (int rank = 0; rank < 4; rank++)
        ranks[rank] = await_waiting(
            start(ON_NODE
                  "AFTERLOG_SOCKET=%s.sock PALS_APID=app PMI_SIZE=6 PALS_RANKID=%d deaths waits %s",
                  nodes[rank / 2].skew, nodes[rank / 2].name, rank, scenes[rank]));
}

static const json_t *verdict_of_both(void) {
    for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
        assert_int_equal(service_ask(format("%s.sock", nodes[i].name),
                                     (struct message){.type = MESSAGE_SYNC}, &(struct message){0}),
                         0);
    return verdict_of("app");
}

/* As a launcher does, before the collector can look. */
static void kill_early_node(void) {
    pid_t collector = collector_running_pid("early.sock");
    shell("kill -STOP %d", collector);
    end_with(ranks[0], SIGKILL);
    end_with(ranks[1], SIGKILL);
    shell("kill -CONT %d", collector);
}

TEST(a_fault_comes_before_what_an_earlier_clock_shows) {
    start_job((const char *[]){"exit", "", "", "segv"});
    finish(ranks[3]);
    finish(ranks[0]);
    end_with(ranks[1], SIGTERM);
    const json_t *verdict = verdict_of_both();
    assert_verdict(verdict, "crash", "[3]");
    assert_false(member_is_set(verdict, "uncertain"));
    assert_member(json_object_get(verdict, "suspect"), "host", "late");
    assert_member(group_of(verdict, 0), "state", "failed");
    assert_member(group_of(verdict, 1), "state", "consequence");
    assert_string_equal(member_json(verdict, "unknown"), "[4, 5]");
    assert_true(strcmp(member_text(json_array_get(incidents(), 0), "host"), "early") == 0);
}

TEST(ranks_killed_on_another_node_are_consequences) {
    start_job((const char *[]){"", "", "exit", ""});
    finish(ranks[2]);
    kill_early_node();
    const json_t *verdict = verdict_of_both();
    assert_verdict(verdict, "exit", "[2]");
    assert_member(group_of(verdict, 0), "state", "consequence");
    assert_member(group_of(verdict, 1), "state", "consequence");
}

TEST(a_rank_that_alone_was_killed_comes_before_those_killed_together) {
    start_job((const char *[]){"", "", "", ""});
    end_with(ranks[3], SIGKILL);
    await_incidents("reason=peer", 1);
    kill_early_node();
    assert_verdict(verdict_of_both(), "killed", "[3]");
}

TEST(like_failures_on_two_nodes_leave_the_order_uncertain) {
    start_job((const char *[]){"", "segv", "segv", ""});
    finish(ranks[2]);
    finish(ranks[1]);
    const json_t *verdict = verdict_of_both();
    assert_verdict(verdict, "crash", "[1, 2]");
    assert_true(member_is_set(verdict, "uncertain"));
    const char *text = shell("afterlog job --dir store/early --dir store/late");
    assert_contains(text, "Confidence: likely");
    assert_contains(text, "the order is uncertain");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_fault_comes_before_what_an_earlier_clock_shows),
        RIGGED(ranks_killed_on_another_node_are_consequences),
        RIGGED(a_rank_that_alone_was_killed_comes_before_those_killed_together),
        RIGGED(like_failures_on_two_nodes_leave_the_order_uncertain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
