/* Retention in a real store: by the collector, and by prune, keep and rm. */
#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "tests/support/rig.h"

static void exit_with_each(const char *as_user, const char *codes) {
    shell("for code in %s; do %s afterlog run -q -- deaths-static exits $code || true; done", codes,
          as_user);
}

static const char *stored_codes(const char *matches) {
    return shell("afterlog list --dir store -F exit_code %s | xargs", matches);
}

static const char *id_of(int code) {
    return shell("afterlog list --dir store -F id exit_code=%d | tr -d '\\n'", code);
}

static json_int_t counted(const char *section, const char *key) {
    return member_integer(json_object_get(collector_status(""), section), key);
}

static void fill_store(const char *codes) {
    start_collector();
    exit_with_each("", codes);
    assert_exited(end_with(rig.collector, SIGTERM), 0);
}

TEST(each_new_incident_evicts_the_oldest_and_that_is_logged_and_counted) {
    start_collector_with("", "[retention]\nmax_incidents = 3");
    exit_with_each("", "1");
    const char *first = id_of(1);
    exit_with_each("", "2 3 4 5");
    assert_string_equal(stored_codes(""), "3 4 5\n");
    await_log(format("deleted incident %s of uid %u, for max_incidents", first, geteuid()));
    assert_int_equal(counted("deleted", "max_incidents"), 2);
    assert_int_equal(counted("store", "incidents"), 3);
    assert_string_equal(shell("find store/*/.partial -mindepth 1"), "");
}

TEST(sizes_are_counted_alike_when_written_and_when_read_and_hold_on_disk) {
    start_collector_with("", "[retention]\nmax_size = 200K");
    shell("for i in $(seq 12); do afterlog run -q -- attaches crashes || true; done");
    json_int_t written = counted("store", "bytes");
    assert_in_range(written, 100 << 10, 200 << 10);
    assert_true(counted("deleted", "max_size") > 0);
    assert_in_range(
        strtol(shell("find store -type f -printf '%%s\\n' | awk '{ s += $1 } END { print s }'"),
               NULL, 10),
        1, written);
    reload_collector_with("[retention]\nmax_size = 200K");
    assert_int_equal(counted("store", "bytes"), written);
}

TEST(limits_apply_at_start_and_on_reload) {
    fill_store("1 2 3 4");
    start_collector_with("", "[retention]\nmax_incidents = 3");
    await_log("for max_incidents");
    assert_string_equal(stored_codes(""), "2 3 4\n");
    reload_collector_with("[retention]\nmax_incidents = 1");
    assert_string_equal(stored_codes(""), "4\n");
}

TEST(an_incident_goes_when_it_comes_of_age_with_nothing_else_happening) {
    start_collector_with("", "[retention]\nmax_age = 1s\nwhen_full = refuse-new");
    run("deaths exits 1");
    await_log("for max_age");
    assert_string_equal(stored_codes(""), "\n");
}

TEST(refuse_new_holds_under_a_burst_and_resumes_when_there_is_room) {
    start_collector_with("", "[retention]\nmax_incidents = 3\nwhen_full = refuse-new");
    shell("for i in $(seq 8); do deaths segv & done; wait");
    assert_int_equal(json_array_size(incidents()), 3);
    await_log("for max_incidents: when_full is refuse-new");
    assert_int_equal(counted("refused", "max_incidents"), 5);
    assert_int_equal(count_segments(), 0);
    struct process *living = await_ready(start("deaths waits"));
    assert_contains(run("afterlog dump %d", living->pid)->err.text,
                    "the store is at one of its limits");
    assert_contains(run("afterlog run -- deaths segv")->err.text, "the collector refused it");
    shell("rm -r store/*/$(afterlog list -1 -F id)");
    exit_with_each("", "7");
    assert_string_equal(stored_codes(""), "7\n");
}

TEST(a_folder_deleted_by_hand_costs_no_other_its_place) {
    start_collector_with("", "[retention]\nmax_incidents = 3");
    exit_with_each("", "1 2 3");
    shell("rm -r store/*/%s", id_of(2));
    exit_with_each("", "4");
    assert_string_equal(stored_codes(""), "1 3 4\n");
}

TEST(a_jobs_first_failure_outlives_its_repeats) {
    start_collector_with("", "[retention]\nmax_incidents = 3");
    exit_with_each("AFTERLOG_JOB=night", "1 2 3 4 5 6");
    assert_string_equal(stored_codes(""), "1 5 6\n");
}

TEST(one_users_storm_evicts_only_their_own) {
    share_programs();
    start_collector_with("", "[retention]\nmax_incidents = 5");
    exit_with_each(AS_BOB, "1 2 3");
    shell(AS_ALICE "afterlog run -- logging-static errors_at_many_sites 20");
    assert_string_equal(stored_codes(format("uid=%d", BOB)), "1 2 3\n");
    assert_int_equal(json_array_size(incidents()), 5);
    /* Nor can she reach his by the verbs. */
    assert_exited(run(AS_ALICE "afterlog rm --dir store %s", id_of(1)), 1);
    shell(AS_ALICE "afterlog prune --max-age 1ms");
    assert_string_equal(shell("afterlog list -F uid"), format("%d\n", BOB));
    shell("afterlog keep %s; afterlog prune --max-age 1ms", id_of(2));
    assert_string_equal(stored_codes(""), "2\n");
    assert_string_equal(shell("find store/%d ! -uid %d", BOB, BOB), "");
}

TEST(keep_free_is_held_and_an_incident_waits_for_room) {
    skip_unless_root();
    shell("mkdir store; mount -t tmpfs -o size=1m none store");
    start_collector_with("", "[retention]\nkeep_free = 950K");
    exit_with_each("", "1 2 3 4 5 6 7 8");
    /* Retention counts a block for a deleted folder, which on tmpfs had none. */
    assert_in_range(strtol(shell("df -k --output=avail store | tail -1"), NULL, 10), 942, 1010);
    assert_contains(stored_codes(""), "7 8\n");
    assert_true(counted("deleted", "keep_free") > 0);
    const char *before = stored_codes("");
    shell("head -c 200K /dev/zero >store/filler");
    run("deaths exits 9");
    assert_int_equal(settle(), -ENOSPC);
    await_log("less than keep_free");
    assert_string_equal(stored_codes(""), before);
    shell("rm store/filler");
    await_log("can be written again");
    assert_contains(stored_codes(""), "9\n");
}

TEST(keep_free_out_of_reach_deletes_nothing_and_loses_no_crash) {
    fill_store("1 2 3");
    start_collector_with("", "[retention]\nkeep_free = 100000T");
    exit_with_each("", "4");
    assert_string_equal(stored_codes(""), "1 2 3 4\n");
}

TEST(keep_free_deletes_no_more_while_a_snapshot_holds_the_space) {
    skip_unless_root();
    shell("mkdir store; mount -t tmpfs -o size=8m none store");
    fill_store("1 2 3 4 5 6");
    shell("cp -al store/0 store/.snapshot");
    long free_kib = strtol(shell("df -k --output=avail store | tail -1"), NULL, 10);
    const char *settings = format("[retention]\nkeep_free = %ldK", free_kib + 1);
    start_collector_with("", settings);
    await_log("for keep_free");
    reload_collector_with(settings);
    reload_collector_with(settings);
    assert_string_equal(stored_codes(""), "2 3 4 5 6\n");
}

TEST(errors_do_not_evict_the_only_crash) {
    start_collector_with("", "[retention]\nmax_incidents = 3");
    run("deaths segv");
    shell("afterlog run -- logging errors_at_many_sites 20");
    assert_string_equal(shell("afterlog list --dir store -F reason | xargs"), "crash error\n");
    assert_int_equal(json_array_size(incidents()), 3);
}

TEST(a_crash_loop_does_not_evict_another_failure) {
    start_collector_with("", "[retention]\nmax_incidents = 3");
    exit_with_each("", "1 2 2 2 2 2");
    assert_string_equal(stored_codes(""), "1 2\n");
}

TEST(no_file_that_it_did_not_write_is_deleted) {
    fill_store("1 2 3 4 5");
    const char *mine = format("store/%u", geteuid());
    shell("mkdir -p outside/0123456789abcdef store/notes; cp -r %s/%s outside; cd %s; "
          "echo x >%s/notes.txt; echo x >%s/.swap; mkdir %s/attachments; echo x "
          ">%s/attachments/mine; "
          "mkdir 00000000000000aa .partial/old; echo x | tee 00000000000000aa/data "
          ".partial/old/data README; "
          "touch -d 2020-01-01 00000000000000aa .partial/old; ln -s ../../outside/%s "
          "00000000000000bb",
          mine, id_of(5), mine, id_of(1), id_of(2), id_of(3), id_of(3), id_of(5));
    const char *listing = "find store outside | grep -v -e %s -e store/.*%s | sort";
    const char *fourth = id_of(4);
    const char *fifth = id_of(5);
    const char *before = shell(listing, fourth, fifth);
    start_collector_with("", "[retention]\nmax_age = 1ms");
    await_log(format("deleted incident %s", fifth));
    run("deaths exits 6");
    settle();
    assert_int_equal(counted("deleted", "max_age"), 3);
    assert_string_equal(shell(listing, fourth, fifth), before);
    assert_contains(run("afterlog rm 00000000000000aa")->err.text, "holds no incident");
    assert_contains(run("sh -c 'afterlog rm $(afterlog keep --list)'")->err.text,
                    "a file that afterlog did not write");
    assert_string_equal(shell(listing, fourth, fifth), before);
}

TEST(a_damaged_incident_ages_like_any_other) {
    fill_store("1 2");
    shell("cd store/*/%s; echo >incident.json; touch -d 2020-01-01 .", id_of(1));
    assert_contains(shell("afterlog prune --dir store"), "max_age");
    assert_string_equal(stored_codes(""), "2\n");
}

TEST(a_kept_incident_stays_until_it_is_released_or_removed) {
    start_collector_with("", "[retention]\nmax_incidents = 2");
    exit_with_each("", "1");
    assert_string_equal(shell("afterlog keep"), format("%s\n", id_of(1)));
    exit_with_each("", "2 3");
    assert_string_equal(stored_codes(""), "1 3\n");
    shell("afterlog keep %.6s", id_of(3));
    assert_string_equal(shell("afterlog keep --list"), format("%s\n%s\n", id_of(1), id_of(3)));
    exit_with_each("", "4");
    await_log("it does not fit beside what is kept");
    shell("afterlog keep --undo %s", id_of(1));
    exit_with_each("", "5");
    assert_string_equal(stored_codes(""), "3 5\n");
    assert_exited(run("afterlog rm %s ffff0000ffff", id_of(3)), 1);
    assert_string_equal(stored_codes(""), "5\n");
    assert_int_equal(counted("store", "incidents"), 1);
    assert_exited(run("afterlog rm"), 2);
    assert_exited(run("afterlog rm ''"), 1);
    assert_string_equal(stored_codes(""), "5\n");
}

TEST(a_dry_run_names_what_prune_then_deletes) {
    fill_store("1 2 3 4");
    shell("printf '[retention]\\nmax_incidents = 2\\n' >>collector.ini");
    const struct process *dry = run("afterlog prune --dry-run --config collector.ini");
    assert_contains(dry->out.text, id_of(2));
    assert_contains(dry->err.text, "would delete 2 incidents");
    assert_string_equal(stored_codes(""), "1 2 3 4\n");
    assert_string_equal(shell("afterlog prune --config collector.ini"), dry->out.text);
    assert_string_equal(stored_codes(""), "3 4\n");
    assert_exited(run("afterlog prune --dir store --max-incidents 0"), 2);
    assert_exited(run("afterlog prune --dir nowhere"), 1);
    assert_contains(run("afterlog prune --dir .")->err.text, "takes one node's store");
    shell("afterlog prune --dir store --max-incidents 1");
    assert_string_equal(stored_codes(""), "4\n");
}

TEST(a_read_only_store_is_reported_once_and_loses_nothing) {
    skip_unless_root();
    fill_store("1 2 3");
    shell("mount --bind -o ro store store");
    start_collector_with("", "[retention]\nmax_incidents = 1");
    await_log("cannot delete incidents in");
    assert_contains(shell("afterlog status"), "cannot be pruned: Read-only file system");
    assert_exited(run("afterlog prune"), 1);
    assert_string_equal(stored_codes(""), "1 2 3\n");
}

TEST(a_users_folder_deleted_by_hand_makes_room_for_the_others) {
    share_programs();
    start_collector_with("", "[retention]\nmax_incidents = 3");
    exit_with_each(AS_BOB, "1");
    exit_with_each(AS_ALICE, "2 3 4 5");
    shell("rm -r store/%d", ALICE);
    exit_with_each(AS_BOB, "6");
    assert_string_equal(stored_codes(""), "1 6\n");
}

TEST(an_incident_made_read_only_is_kept_and_the_rest_are_still_pruned) {
    share_programs();
    start_collector_with("", "[retention]\nmax_incidents = 3");
    exit_with_each(AS_ALICE, "1 2 3");
    shell("chmod -R a-w store/*/%s", id_of(1));
    exit_with_each(AS_ALICE, "4 5");
    assert_string_equal(stored_codes(""), "1 4 5\n");
    assert_string_equal(shell("afterlog keep --list"), format("%s\n", id_of(1)));
    assert_contains(run("afterlog keep --undo %s", id_of(1))->err.text, "Permission denied");
    assert_lacks(shell("afterlog status"), "Problem");
}

TEST(pruning_resumes_with_the_oldest_once_the_store_can_be_written_again) {
    skip_unless_root();
    fill_store("1 2 3");
    shell("mount --bind -o ro store store");
    start_collector_with("", "[retention]\nmax_incidents = 2");
    await_log("cannot delete incidents in");
    shell("mount -o remount,bind,rw store");
    exit_with_each("", "4");
    assert_string_equal(stored_codes(""), "3 4\n");
    assert_lacks(shell("afterlog status"), "Problem");
}

TEST(a_store_that_users_reach_through_a_group_is_pruned) {
    share_programs();
    shell("install -d -m 750 -g 61000 store");
    start_collector_with("", "[retention]\nmax_incidents = 2");
    exit_with_each("setpriv --reuid 61001 --regid 61001 --groups 61000 env PATH=bin", "1 2 3");
    assert_string_equal(stored_codes(""), "2 3\n");
}

TEST(the_nodes_keep_free_deletes_nothing_in_another_store) {
    skip_unless_root();
    fill_store("1 2");
    shell("mv store first; mkdir store; mount -t tmpfs -o size=1m none store; "
          "mv first store/other");
    long free_kib = strtol(shell("df -k --output=avail store | tail -1"), NULL, 10);
    start_collector_with("", format("[retention]\nkeep_free = %ldK", free_kib + 1));
    assert_contains(run("afterlog prune --dir store/other --max-age 3d")->err.text,
                    "nothing to delete");
    assert_contains(shell("afterlog prune --dir store/other --config collector.ini"), "keep_free");
}

TEST(a_signal_stops_prune) {
    /* More lines than a pipe holds, so that it cannot finish first. */
    shell("mkdir -p store/$(id -u); cd store/*; seq -f %%016.0f 3000 | xargs mkdir; "
          "seq -f %%016.0f/incident.json 3000 | xargs touch");
    struct process *prune = start("afterlog prune --dir store --max-age 1ms");
    assert_int_equal(poll(&(struct pollfd){.fd = prune->out.fd, .events = POLLIN}, 1, DEADLINE_MS),
                     1);
    assert_died_of(end_with(prune, SIGTERM), SIGTERM);
    assert_string_not_equal(shell("ls store/*"), "");
}

TEST(traced_runs_that_end_well_do_not_push_out_a_failure) {
    start_collector_with("", "[retention]\nmax_incidents = 3");
    exit_with_each("", "1");
    shell("for i in 1 2 3 4 5; do AFTERLOG_TRACE=all afterlog run -q -- traces steps 1; done");
    assert_string_equal(stored_codes(""), "1 0\n");
    assert_int_equal(counted("deleted", "max_incidents"), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(each_new_incident_evicts_the_oldest_and_that_is_logged_and_counted),
        RIGGED(sizes_are_counted_alike_when_written_and_when_read_and_hold_on_disk),
        RIGGED(limits_apply_at_start_and_on_reload),
        RIGGED(an_incident_goes_when_it_comes_of_age_with_nothing_else_happening),
        RIGGED(refuse_new_holds_under_a_burst_and_resumes_when_there_is_room),
        RIGGED(a_folder_deleted_by_hand_costs_no_other_its_place),
        RIGGED(a_jobs_first_failure_outlives_its_repeats),
        RIGGED(one_users_storm_evicts_only_their_own),
        RIGGED(keep_free_is_held_and_an_incident_waits_for_room),
        RIGGED(keep_free_out_of_reach_deletes_nothing_and_loses_no_crash),
        RIGGED(keep_free_deletes_no_more_while_a_snapshot_holds_the_space),
        RIGGED(errors_do_not_evict_the_only_crash),
        RIGGED(a_crash_loop_does_not_evict_another_failure),
        RIGGED(no_file_that_it_did_not_write_is_deleted),
        RIGGED(a_damaged_incident_ages_like_any_other),
        RIGGED(a_kept_incident_stays_until_it_is_released_or_removed),
        RIGGED(a_dry_run_names_what_prune_then_deletes),
        RIGGED(a_read_only_store_is_reported_once_and_loses_nothing),
        RIGGED(a_users_folder_deleted_by_hand_makes_room_for_the_others),
        RIGGED(an_incident_made_read_only_is_kept_and_the_rest_are_still_pruned),
        RIGGED(pruning_resumes_with_the_oldest_once_the_store_can_be_written_again),
        RIGGED(a_store_that_users_reach_through_a_group_is_pruned),
        RIGGED(the_nodes_keep_free_deletes_nothing_in_another_store),
        RIGGED(a_signal_stops_prune),
        RIGGED(traced_runs_that_end_well_do_not_push_out_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
