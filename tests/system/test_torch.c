/* Ranks that join torch.distributed, on a stand-in that has PyTorch's shape. */
#include <signal.h>

#include "tests/support/jobs.h"

#define SOURCES "$SOURCE/tests/programs/python"
#define MASTER "MASTER_ADDR=n1 MASTER_PORT=29500 "
#define SCRIPT "$TEST_PYTHON -B " SOURCES "/ranks.py "
#define STAND_IN "PYTHONPATH=" SOURCES "/stand_in:$SOURCE/libclient/adapters/python "
#define RANK PRELOADED STAND_IN SCRIPT
#define TASK "SLURM_JOB_ID=81 SLURM_STEP_ID=2 SLURM_PROCID=1 SLURM_NTASKS=2 "

static void prepare(void) {
    skip_unless(has_command("$TEST_PYTHON"), "Python is not installed");
    start_collector();
}

static const json_t *launch_of(const json_t *incident) {
    return json_object_get(incident, "launch");
}

static const char *identity_of(const json_t *incident) {
    const json_t *launch = launch_of(incident);
    if (!json_is_object(launch))
        return "no job";
    return format("%s job %s, rank %s of %s%s%s%s", member_text(launch, "launcher"),
                  member_text(incident, "job"), member_json(incident, "rank"),
                  member_json(launch, "size"), *member_text(launch, "joined") ? ", joined" : "",
                  json_is_true(json_object_get(launch, "left")) ? ", left" : "",
                  json_is_true(json_object_get(launch, "child")) ? ", child" : "");
}

static const json_t *last_incident(void) {
    const json_t *list = incidents();
    return incident_at(list, json_array_size(list) - 1);
}

/* The first incident that the command leaves. */
static const json_t *incident_of(const char *command) {
    size_t count = json_array_size(incidents());
    run("%s", command);
    return incident_at(incidents(), count);
}

static const json_t *dump_of(struct process *process) {
    shell("afterlog dump %d", await_ready(process)->pid);
    const json_t *incident = last_incident();
    finish(process);
    return incident;
}

TEST(a_rank_takes_its_identity_from_init_process_group) {
    static const char *const cases[][3] = {
        {MASTER, "'join(3)'", "torch job n1:29500, rank 3 of 4, joined"},
        {"", "'join(3, init_method=\"tcp://n2:7?x=1\")'", "torch job n2:7, rank 3 of 4, joined"},
        {"", "'join(-1, -1, init_method=\"file:///m?rank=1&world_size=2\")'",
         "torch job /m, rank 1 of 2, joined"},
        {"", "'join(3, store=dist.PrefixStore(dist.TCPStore(\"n3\", 9)))'",
         "torch job n3:9, rank 3 of 4, joined"},
        {MASTER, "'join(-1, -1, \"mpi\")'", "torch job n1:29500, rank 2 of 5, joined"},
        {MASTER TASK, "'join(6, 8)'", "torch job 81, rank 6 of 8, joined"},
        {MASTER TASK, "'join(1, 2)'", "slurm job 81, rank 1 of 2, joined"},
        {MASTER TASK, "'join(0, 1)'", "slurm job 81, rank 1 of 2"},
        {MASTER, "'join(3, backend=\"fake\")'", "no job"},
        {MASTER "RENAMED=1", "'join(3)'", "no job"},
        {MASTER, "'join(3); dist.destroy_process_group()'",
         "torch job n1:29500, rank 3 of 4, joined, left"},
        {MASTER, "'join(3); dist.destroy_process_group(); join(1, 2)'",
         "torch job n1:29500, rank 1 of 2, joined"},
    };
    prepare();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(
            identity_of(incident_of(format("%s " RANK "%s 'fail()'", cases[i][0], cases[i][1]))),
            cases[i][2]);
}

static const char *key_of(const char *command) {
    return member_text(launch_of(incident_of(command)), "key");
}

TEST(the_ranks_of_a_world_have_one_key_however_they_learn_of_it) {
    prepare();
    const char *key = key_of(MASTER TASK RANK "'join(0); fail()'");
    assert_string_equal(key_of(MASTER TASK "SLURM_PROCID=0 RANK=1 WORLD_SIZE=4 " RANK "'fail()'"),
                        key);
    assert_string_equal(key_of(TASK RANK "'join(2, init_method=\"tcp://n1:29500\"); fail()'"), key);
    assert_string_not_equal(key_of(MASTER TASK "SLURM_JOB_ID=82 " RANK "'join(0); fail()'"), key);
    assert_string_not_equal(key_of(MASTER TASK "MASTER_PORT=1 " RANK "'join(0); fail()'"), key);
}

TEST(the_package_hooks_a_pytorch_that_is_imported_already) {
    prepare();
    assert_string_equal(
        identity_of(incident_of(MASTER STAND_IN SCRIPT "'import afterlog; join(3); fail()'")),
        "torch job n1:29500, rank 3 of 4, joined");
}

TEST(whoever_joins_is_the_rank_and_its_exit_saves_a_peer_in_the_rendezvous) {
    static const char *const ways[] = {
        RANK "'child(\"fork\", \"join(1); sys.exit(3)\")'",
        RANK "'child(\"spawn\", \"join(1); sys.exit(3)\")'",
        "RANK=1 WORLD_SIZE=4 " PRELOADED STAND_IN "sh -c \"" SCRIPT "'join(1); exit(3)'; true\"",
    };
    prepare();
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        const char *master = format("MASTER_ADDR=n%zu", i);
        struct process *peer = await_ready(start("%s STALL=rendezvous " RANK "'join(0)'", master));
        assert_exited(run("%s %s", master, ways[i]), 0);
        const json_t *saved = newest_incident(2);
        const json_t *failed = incident_at(incidents(), 0);
        assert_member(failed, "role", "main");
        assert_number(failed, "exit_code", 3);
        assert_contains(identity_of(failed), format("torch job n%zu, rank 1 of 4, joined", i));
        assert_member(saved, "message", "rank 1 failed");
        assert_string_equal(identity_of(saved), format("torch job n%zu, rank 0 of 4, joined", i));
        end_with(peer, SIGKILL);
        settle();
        shell("afterlog rm --dir store $(ls store/*/ | grep -E '^[0-9a-f]{16}$')");
    }
}

TEST(later_children_belong_to_the_rank_unless_a_launcher_places_them) {
    static const char *const cases[][2] = {
        {"child(\"fork\", \"fail()\")", "torch job 81, rank 6 of 8, child"},
        {"child(\"spawn\", \"fail()\")", "torch job 81, rank 6 of 8, child"},
        {"start(\"SLURM_STEP_ID=3 SLURM_PROCID=0 $TEST_PYTHON -c 1/0\")",
         "slurm job 81, rank 0 of 2"},
    };
    prepare();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(
            identity_of(incident_of(format(MASTER TASK RANK "'join(6, 8)' '%s' "
                                                            "'dist.destroy_process_group()'",
                                           cases[i][0]))),
            cases[i][1]);
}

TEST(a_script_that_sets_the_variables_itself_makes_no_ranks_of_its_commands) {
    prepare();
    shell(MASTER RANK "'os.environ.update(RANK=\"1\", WORLD_SIZE=\"4\"); join(-1, -1)' "
                      "'start(\"exit 1\"); dist.destroy_process_group()'");
    assert_string_equal(as_text(incidents()), "[]");
}

TEST(late_ranks_are_watched_for_a_hang_as_ranks) {
    prepare();
    await_ready(start(MASTER "AFTERLOG_HANG_TIMEOUT=3s " STAND_IN "afterlog run -- " SCRIPT
                             "'child(\"fork\", \"join(1); wait()\")'"));
    await_incidents("", 1);
    assert_contains(member_text(last_incident(), "message"), "ranks on this node recorded nothing");
    assert_number(last_incident(), "rank", 1);
}

static void assert_began_with_exception(const json_t *incident) {
    const json_t *begun = json_object_get(incident, "begun");
    assert_member(begun, "message", "ValueError: bad batch");
    assert_true(json_is_null(json_object_get(begun, "exit_code")));
    assert_number(json_object_get(begun, "place"), "line", marked_line("python/ranks.py", "raise"));
}

TEST(a_failure_begins_when_an_exception_destroys_the_group) {
    prepare();
    assert_began_with_exception(
        dump_of(start(MASTER "STALL=shutdown " RANK "'join(1); leave_by_exception(int)'")));
    const json_t *dump = dump_of(start(MASTER RANK "'join(1); leave_by_exception()'"));
    assert_began_with_exception(dump);
    const json_t *uncaught = last_incident();
    assert_member(uncaught, "reason", "crash");
    assert_true(json_equal(json_object_get(uncaught, "begun"), json_object_get(dump, "begun")));
}

TEST(a_rank_that_joins_again_has_gone_on) {
    prepare();
    assert_null(json_object_get(
        dump_of(start(MASTER RANK "'join(1); leave_by_exception(lambda: (join(1), wait()))'")),
        "begun"));
}

TEST(an_exit_with_code_0_begins_a_failure_only_inside_the_group) {
    prepare();
    const char *leave = "'import atexit; atexit.register(wait); sys.exit()'";
    assert_number(json_object_get(dump_of(start(MASTER RANK "'join(1)' %s", leave)), "begun"),
                  "exit_code", 0);
    assert_null(json_object_get(
        dump_of(start(MASTER RANK "'join(1); dist.destroy_process_group()' %s", leave)), "begun"));
}

TEST(an_exception_that_torchs_spawn_catches_is_the_childs_incident) {
    prepare();
    assert_exited(run(MASTER RANK "'child(\"spawn\", \"join(1); fail_as_spawned()\")'"), 0);
    const json_t *incident = only_incident();
    assert_member(incident, "message", "ValueError: bad batch");
    assert_non_null(frame_in(faulting_thread(incident), "fail"));
}

TEST(a_traceback_through_a_hook_is_as_it_would_be) {
    prepare();
    assert_string_equal(run(MASTER RANK "'join(1, timeout=-1)'")->err.text,
                        run(MASTER STAND_IN SCRIPT "'join(1, timeout=-1)'")->err.text);
}

int main(void) {
    setenv("TEST_PYTHON", "/usr/bin/python3", false);
    const struct CMUnitTest tests[] = {
        RIGGED(a_rank_takes_its_identity_from_init_process_group),
        RIGGED(the_ranks_of_a_world_have_one_key_however_they_learn_of_it),
        RIGGED(the_package_hooks_a_pytorch_that_is_imported_already),
        RIGGED(whoever_joins_is_the_rank_and_its_exit_saves_a_peer_in_the_rendezvous),
        RIGGED(later_children_belong_to_the_rank_unless_a_launcher_places_them),
        RIGGED(a_script_that_sets_the_variables_itself_makes_no_ranks_of_its_commands),
        RIGGED(late_ranks_are_watched_for_a_hang_as_ranks),
        RIGGED(a_failure_begins_when_an_exception_destroys_the_group),
        RIGGED(a_rank_that_joins_again_has_gone_on),
        RIGGED(an_exit_with_code_0_begins_a_failure_only_inside_the_group),
        RIGGED(an_exception_that_torchs_spawn_catches_is_the_childs_incident),
        RIGGED(a_traceback_through_a_hook_is_as_it_would_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
