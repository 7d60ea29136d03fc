/* The units, under a real systemd. */
#include <signal.h>

#include "tests/heavy/machine.h"

#define CRASH "./deaths threads segv </dev/null || true"
#define SETTINGS "/etc/afterlog/afterlog.conf.d/test.conf"
#define UNIT_DROP_IN(lines)                                                               \
    "mkdir -p /etc/systemd/system/afterlog.service.d; printf '[Service]\\n" lines "\\n' " \
    ">/etc/systemd/system/afterlog.service.d/test.conf; systemctl daemon-reload; "        \
    "systemctl restart afterlog"

static void start_service(void) {
    machine_boot();
    as_root(INSTALL_PACKAGE);
}

static void reload_with(const char *settings) {
    as_root("cat >" SETTINGS " <<'END'\n%s\nEND\nsystemctl reload afterlog", settings);
}

static const json_t *await_end_of(struct job job) {
    return await_incident("alice", format("pid=%d", job.pid));
}

TEST(users_read_only_their_own_incidents_and_root_reads_all) {
    start_service();
    as_user("alice", CRASH);
    as_user("bob", "mkdir -m 700 /tmp/bob; mv deaths /tmp/bob; cd /tmp/bob; " CRASH);
    const json_t *of_alice = await_incident("alice", "reason=crash");
    const json_t *of_bob = await_incident("bob", "reason=crash");
    assert_number(of_alice, "uid", 1000);
    assert_number(of_bob, "uid", 1001);
    assert_has_all_stacks(of_alice);
    assert_has_all_stacks(of_bob);
    assert_true(fails_as("bob", "afterlog show %s", member_text(of_alice, "id")));
    assert_true(fails_as("bob", "ls /var/lib/afterlog/1000"));
    assert_int_equal(count_in(as_root("afterlog list --json"), "\n"), 2);
    await_condition("! ls /dev/shm | grep afterlog");
}

TEST(each_incident_is_one_journal_entry) {
    start_service();
    as_user("alice",
            "AFTERLOG_RANK=3 AFTERLOG_JOB=$(printf 'j\\nPRIORITY=0\\n\\033[2J%%%%n') " CRASH);
    const json_t *crash = await_incident("alice", "reason=crash");
    as_user("bob", "./deaths exits 7 || true");
    await_condition(
        "journalctl -q AFTERLOG_INCIDENT_EXIT_CODE=7 AFTERLOG_INCIDENT_REASON=exit | grep .");
    const char *id = member_text(crash, "id");
    const json_t *entries =
        json_lines(as_root("journalctl -u afterlog --all -o json | grep %s", id));
    assert_int_equal(json_array_size(entries), 1);

    const json_t *entry = json_array_get(entries, 0);
    assert_member(entry, "MESSAGE_ID", "45ef546afd534765b0f2fa873520f0ec");
    assert_member(entry, "AFTERLOG_INCIDENT_ID", id);
    assert_member(entry, "AFTERLOG_INCIDENT_REASON", "crash");
    assert_member(entry, "AFTERLOG_INCIDENT_SIGNAL", "SIGSEGV");
    assert_member(entry, "AFTERLOG_INCIDENT_PID", format("%lld", member_integer(crash, "pid")));
    assert_member(entry, "AFTERLOG_INCIDENT_UID", "1000");
    assert_member(entry, "AFTERLOG_INCIDENT_EXECUTABLE", "/home/alice/deaths");
    assert_member(entry, "AFTERLOG_INCIDENT_RANK", "3");
    assert_member(entry, "AFTERLOG_INCIDENT_FUNCTION", "write_nowhere");
    assert_contains(member_text(entry, "AFTERLOG_INCIDENT_FILE"), "scenario.h");
    assert_member(entry, "AFTERLOG_INCIDENT_LINE", format("%d", marked_line("scenario.h", "segv")));
    as_root("test -f %s/incident.json", member_text(entry, "AFTERLOG_INCIDENT_PATH"));

    assert_contains(member_text(entry, "AFTERLOG_INCIDENT_JOB"), "PRIORITY=0");
    assert_contains(member_text(entry, "AFTERLOG_INCIDENT_JOB"), "[2J%n");
    assert_string_equal(as_root("journalctl -q PRIORITY=0"), "");
    assert_lacks(as_root("journalctl -u afterlog --all -o export"), "\033");
}

TEST(a_client_starts_the_service_through_the_socket) {
    start_service();
    as_root("systemctl stop afterlog.service; systemctl is-active afterlog.socket");
    assert_int_equal(service_number("MainPID"), 0);
    as_user("alice", CRASH);
    assert_has_all_stacks(await_incident("alice", "reason=crash"));
}

TEST(the_watchdog_replaces_a_stuck_collector_and_no_ring_is_lost) {
    start_service();
    as_root(UNIT_DROP_IN("WatchdogSec=2s\\nRestartSec=0"));
    struct job job = start_isolated_job("waits");
    await_stored_descriptors(1);
    await_condition("seen=$(systemctl show -p WatchdogTimestampMonotonic afterlog); "
                    "[ $seen != ${first:=$seen} ]");
    assert_int_equal(service_number("NRestarts"), 0);
    as_root("kill -STOP %ld", service_number("MainPID"));
    await_condition(
        "journalctl -u afterlog | grep 'Watchdog timeout' && "
        "systemctl show -p NRestarts afterlog | grep =1 && systemctl is-active afterlog");
    as_root("kill -KILL %d", job.pid);
    assert_has_all_records(await_end_of(job));
}

TEST(a_reload_takes_good_settings_and_fails_on_bad_ones) {
    start_service();
    long pid = service_number("MainPID");
    /* node_exporter's folder is often its own user's. */
    as_root("install -d -o bob /opt/exporter");
    reload_with("[store]\ndir = /srv/incidents/%h\n[metrics]\nfile = /opt/exporter/afterlog.prom");
    await_condition("test -s /opt/exporter/afterlog.prom");
    as_root("printf '[retention]\\nmax_sise = 1G\\n' >" SETTINGS);
    assert_true(fails_as("root", "systemctl reload afterlog"));
    await_condition("journalctl -u afterlog | grep 'test.conf:2.*max_size'");
    as_user("alice", CRASH);
    const char *id = member_text(await_incident("alice", "reason=crash"), "id");
    as_root("test -d /srv/incidents/$(uname -n)/1000/%s", id);
    assert_int_equal(service_number("MainPID"), pid);
}

TEST(jobs_that_end_while_the_collector_is_dead_keep_their_records) {
    start_service();
    struct job killed = start_isolated_job("waits");
    struct job crashing = start_isolated_job("waits segv");
    await_stored_descriptors(2);
    /* The bad file keeps it from coming back. */
    as_root("echo nonsense >" SETTINGS "; kill -KILL %ld", service_number("MainPID"));
    as_root("kill -KILL %d", killed.pid);
    finish(killed.process);
    assert_died_of(finish(crashing.process), SIGSEGV);
    await_condition("journalctl -u afterlog | grep test.conf:1");
    as_root("rm " SETTINGS);

    assert_has_all_records(await_end_of(killed));
    assert_has_all_records(await_end_of(crashing));
    assert_faulted_at(await_end_of(crashing), "write_nowhere", "scenario.h", "segv");
    await_stored_descriptors(0);
}

TEST(a_restart_loses_no_ring_and_ended_jobs_leave_the_descriptor_store) {
    start_service();
    struct job succeeding = start_isolated_job("waits");
    struct job crashing = start_isolated_job("threads segv");
    struct job killed = start_isolated_job("waits");
    as_root("systemctl restart afterlog; systemctl restart afterlog");
    await_stored_descriptors(3);
    assert_exited(finish(succeeding.process), 0);
    finish(crashing.process);
    as_root("kill -KILL %d", killed.pid);
    assert_has_all_stacks(await_end_of(crashing));
    assert_has_all_records(await_end_of(killed));
    assert_member(await_end_of(killed), "reason", "killed");
    await_stored_descriptors(0);
    assert_int_equal(count_in(as_root("afterlog list --json"), "\n"), 2);
}

TEST(doctor_and_status_work_for_a_user) {
    start_service();
    as_user("alice", "afterlog doctor");
    assert_contains(as_user("alice", "afterlog status"), "/var/lib/afterlog");
    as_root("systemctl stop afterlog.socket afterlog.service");
    assert_true(fails_as("alice", "afterlog doctor"));
}

TEST(the_documented_drop_ins_give_a_hook_the_network_and_allow_a_store_in_home) {
    start_service();
    /* Nothing listens on the machine's own loopback, so a refusal shows that it was reached. */
    as_root("cat >/usr/local/bin/hook <<'END'\n#!/bin/bash\n"
            "{ readlink /proc/self/ns/net; : </dev/tcp/127.0.0.1/9; } &>/tmp/hook.new\n"
            "mv /tmp/hook.new /tmp/hook\nEND\nchmod 755 /usr/local/bin/hook");
    const char *network = as_root("readlink /proc/1/ns/net");
    as_root("printf '[collector]\\non_incident = /usr/local/bin/hook\\n' >" SETTINGS
            "; systemctl restart afterlog");
    as_user("alice", CRASH);
    const char *seen = await_condition("cat /tmp/hook && rm /tmp/hook");
    assert_lacks(seen, network);
    assert_contains(seen, "Address family not supported");

    as_root("mkdir /home/afterlog; printf '[store]\\ndir = /home/afterlog\\n' >>" SETTINGS);
    as_root(
        UNIT_DROP_IN("PrivateNetwork=no\\nRestrictAddressFamilies=AF_INET AF_INET6 AF_NETLINK\\n"
                     "ReadWritePaths=/home/afterlog"));
    as_user("alice", CRASH);
    seen = await_condition("cat /tmp/hook");
    assert_contains(seen, network);
    assert_contains(seen, "Connection refused");
    as_root("ls /home/afterlog/1000/*/incident.json");
}

TEST(the_units_are_valid_and_their_exposure_is_at_most_4) {
    start_service();
    assert_string_equal(
        as_root("systemd-analyze verify --man=no afterlog.service afterlog.socket 2>&1"), "");
    const char *verdict = as_root("systemd-analyze security --threshold=40 afterlog.service");
    print_message("result: %s", strstr(verdict, "Overall"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_MACHINE(users_read_only_their_own_incidents_and_root_reads_all),
        ON_MACHINE(each_incident_is_one_journal_entry),
        ON_MACHINE(a_client_starts_the_service_through_the_socket),
        ON_MACHINE(the_watchdog_replaces_a_stuck_collector_and_no_ring_is_lost),
        ON_MACHINE(a_reload_takes_good_settings_and_fails_on_bad_ones),
        ON_MACHINE(jobs_that_end_while_the_collector_is_dead_keep_their_records),
        ON_MACHINE(a_restart_loses_no_ring_and_ended_jobs_leave_the_descriptor_store),
        ON_MACHINE(doctor_and_status_work_for_a_user),
        ON_MACHINE(the_documented_drop_ins_give_a_hook_the_network_and_allow_a_store_in_home),
        ON_MACHINE(the_units_are_valid_and_their_exposure_is_at_most_4),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
