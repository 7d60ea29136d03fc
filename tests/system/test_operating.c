/* What an administrator uses: reload, status, metrics, on_incident and doctor. */
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/mount.h>

#include "tests/support/rig.h"

TEST(a_reload_applies_new_settings_and_a_bad_one_keeps_the_old) {
    start_collector();
    struct process *survivor = await_ready(start("deaths threads segv"));
    reload_collector_with("[store]\nreasons = crash");
    run("deaths exits 3");
    assert_int_equal(json_array_size(incidents()), 0);
    assert_int_equal(count_segments(), 1);

    shell("printf 'reasns = all\\n' >>collector.ini");
    kill(rig.collector->pid, SIGHUP);
    await_log("keeping the old settings: collector.ini:7: unknown key 'reasns'");
    assert_true(member_is_set(collector_status(""), "reload_failed"));
    run("deaths exits 3");
    assert_died_of(finish(survivor), SIGSEGV);
    assert_non_null(frame_in_any_thread(only_incident(), "idle_worker"));
    assert_number(json_object_get(collector_status(""), "refused"), "reasons", 2);
}

TEST(a_reload_moves_the_store_but_not_the_socket) {
    start_collector();
    run("afterlog run -- deaths exits 1");
    shell("printf '[collector]\\nsocket = other.sock\\n[store]\\ndir = nodes/%%%%h\\n' "
          ">collector.ini");
    kill(rig.collector->pid, SIGHUP);
    await_log("a new socket needs a restart");
    run("afterlog run -- deaths exits 2");
    assert_string_equal(shell("afterlog list --dir nodes/$(uname -n) -F exit_code"), "2\n");
    assert_string_equal(shell("afterlog list --dir nodes -F exit_code"), "2\n");
    assert_number(json_object_get(collector_status(""), "store"), "incidents", 1);
}

TEST(status_shows_the_node_to_all_and_each_share_to_its_owner) {
    assert_contains(run("afterlog status")->err.text, "no collector answers");
    share_programs();
    start_collector();
    await_ready(start(AS_ALICE "deaths-static waits"));
    run(AS_BOB "afterlog run -- deaths-static segv");
    const json_t *status = collector_status(AS_ALICE);
    assert_number(status, "clients", 1);
    assert_number(status, "pid", rig.collector->pid);
    assert_in_range(member_integer(status, "shared_memory_bytes"), 256 << 10, 1 << 20);
    assert_number(json_object_get(status, "saved"), "crash", 1);
    assert_int_equal(json_array_size(json_object_get(status, "users")), 1);
    assert_lacks(as_text(json_object_get(status, "users")), format("%d", BOB));
    const char *text = shell("afterlog status | tr -s ' '");
    assert_contains(text, "1 of 10000 incidents");
    assert_contains(text, "Saved 1 crash\n");
    assert_contains(text, format("%d 1 0 0 B 0\n", ALICE));
    assert_contains(text, format("%d 0 1 ", BOB));
}

/* Until a file in the working directory is written or renamed to hold `text`. */
static const char *await_file(const char *name, const char *text) {
    auto_close int changes = inotify_init1(IN_CLOEXEC);
    inotify_add_watch(changes, ".", IN_MOVED_TO | IN_CLOSE_WRITE);
    for (char events[4096];; assert_true(read(changes, events, sizeof events) > 0)) {
        const char *content = run("cat %s", name)->out.text;
        if (strstr(content, text))
            return content;
        if (poll(&(struct pollfd){.fd = changes, .events = POLLIN}, 1, DEADLINE_MS) != 1)
            fail_msg("%s never held \"%s\":\n%s", name, text, content);
    }
}

TEST(metrics_follow_the_collector_and_pass_promtool) {
    start_collector_with(
        "", "[metrics]\nfile = afterlog.prom\ninterval = 20ms\n[retention]\nmax_incidents = 1");
    await_file("afterlog.prom", "\nafterlog_up 1\n");
    struct process *process = await_ready(start("deaths waits segv"));
    await_file("afterlog.prom", "\nafterlog_clients 1\n");
    finish(process);
    run("deaths exits 1");
    assert_contains(await_file("afterlog.prom",
                               "afterlog_incidents_deleted_total{limit=\"max_incidents\"} 1\n"),
                    "afterlog_incidents_saved_total{reason=\"crash\"} 1\n");
    assert_exited(end_with(rig.collector, SIGTERM), 0);
    assert_contains(shell("cat afterlog.prom"), "\nafterlog_up 0\n");
    assert_string_equal(shell("stat -c %%a afterlog.prom*"), "644\n");
    skip_unless(has_command("promtool"), "promtool is not installed");
    shell("promtool check metrics <afterlog.prom");
}

TEST(metrics_that_cannot_be_written_are_reported_and_tried_again) {
    start_collector_with("", "[metrics]\nfile = link/afterlog.prom\ninterval = 20ms");
    await_log("cannot write the metrics to");
    shell("ln -s . link");
    await_file("afterlog.prom", "afterlog_up 1");
}

static void start_with_hook(const char *script, const char *settings) {
    shell("cat >'my hook' <<'END'\n#!/bin/sh\n%s\nEND\nchmod +x 'my hook'", script);
    start_collector_with(
        "", format("on_incident = '%s/my hook' 'two words' '$HOME'\n%s", rig.folder, settings));
}

TEST(on_incident_gets_the_facts_as_text_once_the_incident_is_stored) {
    start_with_hook(
        "{ printf '[%s]' \"$@\"; env; ls \"$AFTERLOG_INCIDENT_PATH\"; echo end; } >seen", "");
    run("AFTERLOG_RANK=3 AFTERLOG_JOB=\"$(printf '$(touch hacked);\\n\\033x')\" deaths segv");
    const char *seen = await_file("seen", "end\n");
    assert_contains(seen, "[two words][$HOME]");
    assert_contains(seen, format("AFTERLOG_INCIDENT_ID=%s\n", member_text(only_incident(), "id")));
    assert_contains(seen, "AFTERLOG_INCIDENT_JOB=$(touch hacked);\\x0a\\x1bx\n");
    assert_contains(seen, "AFTERLOG_INCIDENT_RANK=3\n");
    assert_contains(seen, "AFTERLOG_INCIDENT_SIGNAL=SIGSEGV\n");
    assert_contains(seen, format("AFTERLOG_INCIDENT_LINE=%d\n", marked_line("scenario.h", "segv")));
    assert_contains(seen, "incident.json\n");
    assert_lacks(seen, "SOURCE=");
    assert_exited(run("test -e hacked"), 1);
}

TEST(a_hook_that_hangs_is_killed_with_its_children_and_holds_nothing_up) {
    shell("mkfifo held");
    start_with_hook("[ $AFTERLOG_INCIDENT_EXIT_CODE = 2 ] && exit 5; sleep 1000 >held & wait",
                    "on_incident_timeout = 1s");
    struct process *reader = start("cat held");
    run("afterlog run -- deaths exits 1");
    run("afterlog run -- deaths exits 2");
    assert_exited(finish(reader), 0);
    await_log("was killed after on_incident_timeout");
    await_log("exited with code 5");
    const json_t *results = json_object_get(collector_status(""), "on_incident");
    assert_number(results, "timed_out", 1);
    assert_number(results, "failed", 1);
    assert_int_equal(json_array_size(incidents()), 2);
}

static void assert_doctor_finds(const char *subject, const char *text) {
    const struct process *doctor = run("afterlog doctor");
    assert_exited(doctor, 1);
    assert_contains(doctor->out.text, format("FAIL  %s", subject));
    assert_contains(doctor->out.text, text);
    assert_contains(doctor->out.text, "Remedy: ");
}

TEST(doctor_passes_a_sound_node_and_leaves_nothing_behind) {
    start_collector();
    const char *findings = run("afterlog doctor")->out.text;
    assert_contains(findings, "ok    probe     its crash was saved");
    assert_int_equal(json_array_size(incidents()), 0);
    assert_int_equal(count_segments(), 0);
    assert_number(json_object_get(collector_status(""), "saved"), "crash", 1);
    run("afterlog run -- deaths exits 1");
    assert_contains(run("afterlog doctor")->out.text, "with 1 incident in");
}

TEST(doctor_names_a_missing_collector_a_refusal_and_a_denied_ptrace) {
    assert_doctor_finds("socket", rig.socket);
    start_collector_with("ASAN_OPTIONS=detect_leaks=0 deny ptrace", "");
    assert_doctor_finds("probe", "ptrace: Operation not permitted");
    reload_collector_with("[store]\nreasons = exit");
    assert_doctor_finds("probe", "refused, for reasons");
}

TEST(a_root_that_cannot_override_modes_is_told_what_it_cannot_reach) {
    share_programs();
    shell("install -d -o %d -m 755 store", ALICE);
    start_collector_with("setpriv --bounding-set -dac_override", "");
    assert_doctor_finds("probe", "a user other than root owns needs mode 1777");

    end_with(rig.collector, SIGTERM);
    shell("chown 0 store");
    start_collector();
    run("afterlog run -- deaths exits 1");
    run(AS_BOB "afterlog run -- deaths-static segv");
    /* As on a file server that squashes root. */
    const struct process *list =
        run("setpriv --bounding-set -dac_override,-dac_read_search afterlog list");
    assert_contains(list->out.text, "deaths exits 1");
    assert_contains(list->err.text, "other users' folders cannot be read");
}

TEST(doctor_names_a_full_dev_shm_a_strict_yama_and_a_bad_store) {
    skip_unless_root();
    shell("mkdir store; mount -t tmpfs -o size=1m,ro none store");
    start_collector();
    assert_doctor_finds("store", "keep_free is 1 GiB");
    assert_doctor_finds("probe", "cannot be written: Read-only file system");
    assert_contains(run("unshare --mount sh -c 'mount -t tmpfs none /proc/sys/kernel; mkdir "
                        "/proc/sys/kernel/yama; "
                        "echo 2 >/proc/sys/kernel/yama/ptrace_scope; afterlog doctor'")
                        ->out.text,
                    "Remedy: sysctl kernel.yama.ptrace_scope=1");
    assert_int_equal(mount(NULL, "/dev/shm", NULL, MS_REMOUNT, "size=8m"), 0);
    assert_doctor_finds("/dev/shm", "MiB is free");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_reload_applies_new_settings_and_a_bad_one_keeps_the_old),
        RIGGED(a_reload_moves_the_store_but_not_the_socket),
        RIGGED(status_shows_the_node_to_all_and_each_share_to_its_owner),
        RIGGED(metrics_follow_the_collector_and_pass_promtool),
        RIGGED(metrics_that_cannot_be_written_are_reported_and_tried_again),
        RIGGED(on_incident_gets_the_facts_as_text_once_the_incident_is_stored),
        RIGGED(a_hook_that_hangs_is_killed_with_its_children_and_holds_nothing_up),
        RIGGED(doctor_passes_a_sound_node_and_leaves_nothing_behind),
        RIGGED(doctor_names_a_missing_collector_a_refusal_and_a_denied_ptrace),
        RIGGED(a_root_that_cannot_override_modes_is_told_what_it_cannot_reach),
        RIGGED(doctor_names_a_full_dev_shm_a_strict_yama_and_a_bad_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
