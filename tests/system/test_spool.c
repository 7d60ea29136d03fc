/* What was copied from a running process outlasts a store that fails. */
#include <errno.h>
#include <signal.h>

#include "tests/support/jobs.h"
#include "tests/support/ranks.h"
#include "tests/support/rig.h"

static void start_with_read_only_store(const char *settings) {
    skip_unless_root();
    shell("mkdir store; mount -t tmpfs -o ro,size=16m none store");
    start_collector_with("", format("%s\n[retention]\nkeep_free = none", settings));
}

static void repair_store(void) {
    shell("mount -o remount,rw store");
    await_log("can be written again");
}

TEST(a_peers_snapshot_is_stored_later_though_the_peer_has_ended_well) {
    start_with_read_only_store("");
    struct process *peer = await_waiting(start("%s undisturbed waits", as_rank("7", 0, 2, 0)));
    assert_died_of(run("%s host crashes_everywhere", as_rank("7", 0, 2, 1)), SIGSEGV);
    assert_exited(finish(peer), 0);
    assert_int_equal(settle(), -EROFS);
    repair_store();
    assert_string_equal(reasons_by_rank(), "0:peer 1:crash ");
    assert_non_null(frame_in(group_of(verdict_of("7"), 0), "wait_for_test"));
    const json_t *crash = json_array_get(json_lines(shell("afterlog show --json --dir store")), 0);
    assert_int_equal(json_array_size(json_object_get(crash, "threads")), 8);
}

TEST(a_hang_is_stored_later_as_it_stood) {
    start_with_read_only_store("");
    struct process *process = await_waiting(start("AFTERLOG_HANG_TIMEOUT=1s undisturbed waits"));
    await_log("will be tried again");
    assert_exited(finish(process), 0);
    repair_store();
    assert_member(only_incident(), "reason", "hang");
    assert_non_null(frame_in_any_thread(only_incident(), "wait_for_test"));
}

TEST(snapshots_past_the_bound_are_refused_and_counted) {
    start_with_read_only_store("[limits]\nmax_unsaved_size = 4K");
    struct process *process = await_waiting(start("undisturbed waits"));
    for (int i = 0; i < 3; i++)
        assert_refused(run("afterlog dump %d", process->pid), 1, "Read-only");
    await_log("over max_unsaved_size, as the store cannot be written (2 so far)");
    repair_store();
    assert_member(only_incident(), "reason", "request");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_peers_snapshot_is_stored_later_though_the_peer_has_ended_well),
        RIGGED(a_hang_is_stored_later_as_it_stood),
        RIGGED(snapshots_past_the_bound_are_refused_and_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
