/* `jobs` and `nodes`, on copies of one real failure that are spread over a cluster. */
#include <signal.h>

#include "tests/support/copies.h"
#include "tests/support/jobs.h"
#include "tests/support/staged_job.h"

#define XID_79                                                                          \
    "[{\"device\": \"0000:3b:00\", \"code\": \"Xid 79\", \"meaning\": \"fallen off\", " \
    "\"blame\": \"hardware\", \"recovery\": \"reboot\"}]"

static struct model_job model;
static int job_count;

static void stage(void) {
    stage_job("1", "deaths waits segv");
    model =
        (struct model_job){model_read(staged_folder(STAGED_SUSPECT)), model_read(staged_folder(0))};
    job_count = 100;
}

static int unstage(void **state) {
    model_job_done(&model);
    return rig_teardown(state);
}

/* The first host has the crash, and the others its victims. */
#define FAILS(program, ...)                                                             \
    model_write_job(&model, "all", ++job_count, program, (const char *[]){__VA_ARGS__}, \
                    ARRAY_SIZE(((const char *[]){__VA_ARGS__})))

static void set(struct model *incident, const char *key, const char *json) {
    json_object_set_new(incident->summary, key, json_loads(json, JSON_DECODE_ANY, NULL));
}

/* "n2:drain n1:- " */
static const char *ranking(void) {
    return shell("afterlog nodes --dir all --no-legend | awk '{printf \"%%s:%%s \", $1, $2}'");
}

TEST(jobs_have_a_line_each_and_equal_failures_are_counted) {
    stage();
    for (int i = 0; i < 4; i++)
        FAILS("/opt/cfd", "n1", "n2");
    FAILS("/opt/md", "n3", "n2");
    const json_t *jobs = json_lines(shell("afterlog jobs --dir all --json"));
    assert_int_equal(json_array_size(jobs), 5);
    const json_t *last = json_array_get(jobs, 4);
    assert_member(last, "job", "105");
    assert_verdict(last, "crash", "[0]");
    assert_string_equal(member_json(last, "suspect_hosts"), "[\"n3\"]");
    assert_member(last, "summary",
                  member_text(json_array_get(json_lines(shell("afterlog job --dir all --json")), 0),
                              "summary"));
    assert_true(member_time_ns(last, "time") > member_time_ns(json_array_get(jobs, 0), "time"));
    assert_number(json_array_get(jobs, 0), "alike", 4);
    const char *table = shell("afterlog jobs --dir all");
    assert_contains(table, "     4  cfd: crash by SIGSEGV in ");
    assert_lacks(table, "md: crash");
}

TEST(jobs_takes_the_filters_of_list) {
    static const char *const cases[][2] = {
        {"md", "103.0\n"},
        {"102", "102.0\n"},
        {"suspect_hosts=n3 suspect_hosts=n2", "102.0\n103.0\n"},
        {"host=n2 cfd", "101.0\n102.0\n"},
        {"CAUSE=Crash -r -n 2", "103.0\n102.0\n"},
        {"suspects=1", ""},
        {"--until yesterday", ""},
    };
    stage();
    FAILS("/opt/cfd", "n1", "n2");
    FAILS("/opt/cfd", "n2", "n1");
    FAILS("/opt/md", "n3", "n2");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(shell("afterlog jobs --dir all -F job %s", cases[i][0]), cases[i][1]);
    assert_refused(run("afterlog jobs --dir all colour=red"), 2, "unknown field 'colour'");
    assert_refused(run("afterlog jobs --dir all nothing"), 0, "no job matches");
}

TEST(only_programs_that_fail_nowhere_else_speak_against_a_host) {
    stage();
    for (int i = 0; i < 5; i++)
        FAILS("/opt/broken", "n1", "n2", "n3");
    for (int i = 0; i < 3; i++) {
        FAILS(format("/opt/flaky%d", i), "n2", "n1", "n3");
        FAILS(format("/home/copy/flaky%d", i), "n3", "n1", "n2");
    }
    assert_string_equal(ranking(), "n1:- n2:- n3:- ");
    for (int i = 0; i < 3; i++)
        FAILS(format("/opt/sound%d", i), "n3", "n1", "n2");
    assert_string_equal(ranking(), "n3:- n1:- n2:- ");
    FAILS("/opt/sound3", "n3", "n1", "n2");
    assert_string_equal(ranking(), "n3:check n1:- n2:- ");
    assert_contains(shell("afterlog nodes --dir all"),
                    "4 programs have failed here and on no other host (sound0, ");
}

TEST(mistakes_on_the_first_node_accuse_nobody) {
    stage();
    FAILS("/opt/a", "n1", "n2");
    set(&model.culprit, "reason", "\"exit\"");
    set(&model.culprit, "signal", "null");
    set(&model.culprit, "exit_code", "1");
    for (int i = 0; i < 10; i++)
        FAILS(format("/opt/typo%d", i), "n1");
    assert_string_equal(ranking(), "n1:- n2:- ");
}

TEST(broken_programs_that_fall_at_random_accuse_nobody) {
    stage();
    uint64_t seed = 1;
    for (int i = 0; i < 300; i++)
        FAILS(format("/opt/program%d", i), format("n%zu", random_below(&seed, 40)), "n40");
    assert_lacks(ranking(), "check");
    for (int i = 0; i < 25; i++)
        FAILS(format("/opt/sound%d", i), "n7", "n40");
    assert_true(starts_with(ranking(), "n7:check "));
    assert_int_equal(count_in(ranking(), "check"), 1);
}

TEST(hardware_comes_first_and_a_victims_other_trouble_never_counts) {
    stage();
    set(&model.victim, "findings", "[{\"kind\": \"storage\", \"text\": \"NFS is slow\"}]");
    FAILS("/opt/a", "n1", "n2");
    set(&model.victim, "findings", "[{\"kind\": \"port_down\", \"text\": \"mlx5_0 is down\"}]");
    FAILS("/opt/a", "n1", "n2", "n3");
    FAILS("/opt/a", "n1", "n4");
    set(&model.victim, "findings", "[]");
    set(&model.culprit, "gpu_faults", XID_79);
    FAILS("/opt/b", "<n5>", "n1");
    FAILS("/opt/b", "<n5>", "n2");
    assert_string_equal(ranking(), "<n5>:drain n4:check n1:- n2:- n3:- ");
    const json_t *first = json_array_get(json_lines(shell("afterlog nodes --dir all --json")), 0);
    assert_contains(member_json(first, "evidence"), "GPU 0000:3b:00 failed under 2 jobs: Xid 79");
    assert_number(json_array_get(json_object_get(first, "gpus"), 0), "jobs", 2);
    const char *page = shell("afterlog nodes --dir all --html");
    assert_contains(page, "<b>&#60;n5&#62;</b><b class=\"drain\">drain</b>");
    assert_lacks(page, "<n5>");
    assert_refused(run("afterlog nodes --dir all --until yesterday"), 0, "no incident matches");
}

/* The collector's first process stands for the boot. */
static struct process *boot_node(void) {
    struct process *node =
        start("unshare --pid --kill-child --mount-proc afterlog-collectord --config node.ini");
    await_text(node, &node->err, "listening on");
    return node;
}

static struct process *start_rank_on(const struct process *node, int job) {
    return await_ready(start("SLURM_JOB_ID=%d SLURM_STEP_ID=0 SLURM_NTASKS=4 SLURM_PROCID=2 "
                             "nsenter --mount --pid --wd=. --target $(pgrep -P %d) deaths waits",
                             job, node->pid));
}

TEST(after_a_reboot_the_collector_names_the_jobs_that_it_had) {
    skip_unless_root();
    shell("printf '[collector]\\nsocket = %s\\n[store]\\ndir = store\\n' >node.ini", rig.socket);
    struct process *node = boot_node();
    struct process *ended = start_rank_on(node, 8);
    struct process *running = start_rank_on(node, 9);
    shell("until grep -s '\"job\":\"8\"' store/0/.running-*; do sleep 0.1; done");
    finish(ended);
    shell("while grep '\"job\":\"8\"' store/0/.running-*; do sleep 0.1; done");
    end_with(node, SIGKILL);
    finish(running);
    shell("rm -f /dev/shm/afterlog*");
    node = boot_node();
    await_text(node, &node->err, "job 9, step 0 had 1 rank here when the node went down");
    assert_verdict(verdict_of("9"), "lost", "[2]");
    assert_contains(shell("afterlog show"), "The node went down while 1 rank of the job ran on it");
    assert_string_equal(shell("afterlog log; afterlog jobs -F job"), "9.0\n");
    /* After an orderly stop nothing is known of a job's end, and so nothing is said. */
    start_rank_on(node, 10);
    shell("until grep -s '\"job\":\"10\"' store/0/.running-*; do sleep 0.1; done; kill $(pgrep -P "
          "%d)",
          node->pid);
    finish(node);
    assert_lacks(shell("ls -A store/0"), ".running");
}

TEST(a_verdict_opens_no_incident_of_another_job) {
    start_collector();
    run("AFTERLOG_JOB=old AFTERLOG_RANK=0 deaths segv");
    const char *old =
        format("store/%u/%s/incident.json", geteuid(), member_text(only_incident(), "id"));
    run("AFTERLOG_JOB=new AFTERLOG_RANK=0 deaths segv");
    settle();
    shell("echo damaged >%s", old);
    assert_string_equal(run("afterlog job --dir store")->err.text, "");
    assert_string_equal(run("afterlog job --dir store new")->err.text, "");
    /* A damaged index only costs time. */
    shell("{ echo; cat store/*/.jobs; } >index; cp index store/%u/.jobs", geteuid());
    const struct process *verdict = run("afterlog job --dir store new");
    assert_contains(verdict->out.text, "Job new");
    assert_contains(verdict->err.text, "cannot read incident");
}

TEST(the_alert_rules_pass_their_tests) {
    skip_unless(has_command("promtool"), "promtool is not installed");
    shell("promtool test rules $SOURCE/tests/fixtures/alerts.yml");
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, rig_setup, unstage)

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGED(jobs_have_a_line_each_and_equal_failures_are_counted),
        STAGED(jobs_takes_the_filters_of_list),
        STAGED(only_programs_that_fail_nowhere_else_speak_against_a_host),
        STAGED(mistakes_on_the_first_node_accuse_nobody),
        STAGED(broken_programs_that_fall_at_random_accuse_nobody),
        STAGED(hardware_comes_first_and_a_victims_other_trouble_never_counts),
        RIGGED(after_a_reboot_the_collector_names_the_jobs_that_it_had),
        RIGGED(a_verdict_opens_no_incident_of_another_job),
        RIGGED(the_alert_rules_pass_their_tests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
