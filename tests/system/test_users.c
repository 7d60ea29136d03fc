/* A root collector, and clients that it must not trust. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "collectord/cli/service.h"
#include "tests/support/rig.h"

static void start_service(const char *settings) {
    share_programs();
    start_collector_with("", settings);
}

/* `run` returns once all of the user's incidents are stored. */
static json_t *incidents_of(const char *as_user) {
    return json_lines(shell("%s afterlog run -- true; %s afterlog list --json", as_user, as_user));
}

TEST(each_user_reads_only_their_own_incidents) {
    start_service("");
    assert_died_of(run(AS_ALICE "deaths-static threads segv"), SIGSEGV);
    assert_died_of(run(AS_BOB "deaths-static raises 9"), SIGKILL);
    const json_t *alices = incidents_of(AS_ALICE);
    assert_int_equal(json_array_size(alices), 1);
    assert_number(json_array_get(alices, 0), "uid", ALICE);
    assert_non_null(frame_in_any_thread(incident_at(alices, 0), "idle_worker"));
    assert_member(json_array_get(incidents_of(AS_BOB), 0), "reason", "killed");
    assert_exited(
        run(AS_BOB "afterlog show --dir store %s", member_text(json_array_get(alices, 0), "id")),
        1);
    assert_int_equal(json_array_size(incidents()), 2);
    assert_string_equal(shell("find store/%d ! -uid %d -o -perm /077", ALICE, ALICE), "");
    assert_int_equal(count_segments(), 0);
}

TEST(an_incident_cannot_pose_as_another_users) {
    start_service("");
    run(AS_BOB "deaths-static segv");
    incidents_of(AS_BOB);
    shell(AS_BOB "sh -c \"cd store/%d; sed -i s/%d/%d/ */incident.json; mkdir %d; cp -r "
                 "???????????????? %d; chmod -R a+rX .\"",
          BOB, BOB, ALICE, ALICE, ALICE);
    assert_number(only_incident(), "uid", BOB);
    assert_int_equal(json_array_size(incidents_of(AS_ALICE)), 0);
}

TEST(a_user_cannot_dump_anothers_process) {
    start_service("");
    struct process *process = await_ready(start(AS_ALICE "deaths-static waits"));
    assert_exited(run(AS_BOB "afterlog dump %d", process->pid), 1);
    shell("afterlog dump %d", process->pid);
    assert_number(only_incident(), "uid", ALICE);
}

TEST(a_process_that_its_user_may_not_trace_is_not_traced) {
    start_service("");
    assert_died_of(run(AS_ALICE "host-static forbids_tracing"), SIGSEGV);
    const json_t *incident = incident_at(incidents_of(AS_ALICE), 0);
    assert_contains(as_text(json_object_get(incident, "notes")), "ptrace: Operation not permitted");
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
}

TEST(files_that_the_user_cannot_read_are_not_read) {
    start_service("");
    shell("cd bin; objcopy --only-keep-debug deaths-static debug; strip deaths-static; objcopy "
          "--add-gnu-debuglink=debug deaths-static; chmod 600 debug");
    run(AS_ALICE "deaths-static segv");
    assert_null(frame_in(faulting_thread(incident_at(incidents_of(AS_ALICE), 0)), "write_nowhere"));
    shell("cd bin; chgrp 61050 debug; chmod 640 debug");
    run("setpriv --reuid %d --regid %d --groups 61050 bin/deaths-static segv", ALICE, ALICE);
    assert_faulted_at(incident_at(incidents_of(AS_ALICE), 1), "write_nowhere", "scenario.h",
                      "segv");
}

TEST(links_and_squatters_in_the_store_redirect_nothing) {
    start_service("");
    shell("mkdir -m 1777 store; mkdir -m 755 target;" AS_BOB
          "sh -c 'mkdir -m 777 store/%d; mkdir store/%d; ln -s $PWD/target store/%d/.partial'",
          ALICE, BOB, BOB);
    run(AS_ALICE "deaths-static segv");
    run(AS_BOB "deaths-static segv");
    await_log("the user's folder belongs to someone else");
    await_log(format("uid %d: cannot store", BOB));
    assert_string_equal(shell("find target store/%d -mindepth 1", ALICE), "");
    /* One user's broken folder is no other's problem. */
    run("deaths segv");
    assert_number(only_incident(), "uid", 0);
}

TEST(one_users_storm_is_refused_and_counted_and_spares_the_rest) {
    start_service("[limits]\nmax_incidents_per_minute = 8");
    run(AS_ALICE "logging-static errors_at_many_sites 20");
    incidents_of(AS_ALICE);
    await_log("over max_incidents_per_minute");
    run(AS_ALICE "deaths-static segv");
    run(AS_BOB "logging-static errors_at_many_sites 2");
    const json_t *alices = incidents_of(AS_ALICE);
    assert_in_range(json_array_size(alices), 5, 8);
    assert_member(incident_at(alices, json_array_size(alices) - 1), "reason", "crash");
    assert_int_equal(json_array_size(incidents_of(AS_BOB)), 2);
}

TEST(clients_over_the_limit_are_refused_without_a_wait) {
    start_service("crash_timeout = 10min\n[limits]\nmax_clients_per_user = 2");
    await_ready(start(AS_ALICE "deaths-static waits"));
    await_ready(start(AS_ALICE "deaths-static waits"));
    assert_died_of(run(AS_ALICE "deaths-static segv"), SIGSEGV);
    await_log("over max_clients_per_user");
    run(AS_BOB "deaths-static segv");
    assert_int_equal(json_array_size(incidents_of(AS_BOB)), 1);
    assert_int_equal(json_array_size(incidents_of(AS_ALICE)), 0);
}

TEST(no_more_of_a_segment_is_read_than_the_limit) {
    start_collector_with("", "[limits]\nmax_segment_size = 1M");
    run("AFTERLOG_RING_SIZE=4M deaths segv");
    const json_t *incident = only_incident();
    assert_contains(as_text(json_object_get(incident, "notes")), "larger than max_segment_size");
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
}

static void assert_hangs_up(int fd) {
    struct pollfd collector = {.fd = fd};
    assert_int_equal(poll(&collector, 1, DEADLINE_MS), 1);
    close(fd);
}

TEST(nonsense_on_the_socket_ends_only_that_connection) {
    start_collector();
    shell("touch afterlog-00000000-0000000000000000");
    const int not_segments[] = {open("afterlog-00000000-0000000000000000", O_RDWR),
                                memfd_create("other", 0), open(".", O_RDONLY)};
    for (size_t i = 0; i < ARRAY_SIZE(not_segments); i++) {
        int fd = collector_connect(rig.socket, 0);
        assert_int_equal(message_send(fd, (struct message){.type = MESSAGE_HELLO}, not_segments[i]),
                         0);
        assert_hangs_up(fd);
        close(not_segments[i]);
    }
    int fd = collector_connect(rig.socket, 0);
    assert_int_equal(write(fd, "GET / HTTP/1.1", 14), 14);
    assert_hangs_up(fd);
    await_log("not valid (4 so far)");
    run("deaths segv");
    assert_member(only_incident(), "reason", "crash");
}

/* Its last close waits an hour for a peer that never reads. */
static int lingering_socket(int listener) {
    static const char block[65536];
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    skip_unless(
        bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
            listen(listener, 1) == 0 &&
            getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
            connect(fd, (struct sockaddr *)&address, sizeof address) == 0,
        "there is no loopback network");
    while (send(fd, block, sizeof block, MSG_DONTWAIT) > 0)
        continue;
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 3600}, sizeof(struct linger));
    return fd;
}

TEST(a_descriptor_that_blocks_on_closing_does_not_hold_the_collector) {
    start_collector();
    suspend(rig.collector);
    auto_close int listener = socket(AF_INET, SOCK_STREAM, 0);
    int lingering = lingering_socket(listener);
    auto_close int fd = collector_connect(rig.socket, 0);
    /* After a bad message, it is still in the queue when the collector closes the connection. */
    assert_int_equal(write(fd, "bad", 3), 3);
    assert_int_equal(message_send(fd, (struct message){.type = MESSAGE_HELLO}, lingering), 0);
    close(lingering);
    kill(rig.collector->pid, SIGCONT);
    assert_int_equal(settle(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(each_user_reads_only_their_own_incidents),
        RIGGED(an_incident_cannot_pose_as_another_users),
        RIGGED(a_user_cannot_dump_anothers_process),
        RIGGED(a_process_that_its_user_may_not_trace_is_not_traced),
        RIGGED(files_that_the_user_cannot_read_are_not_read),
        RIGGED(links_and_squatters_in_the_store_redirect_nothing),
        RIGGED(one_users_storm_is_refused_and_counted_and_spares_the_rest),
        RIGGED(clients_over_the_limit_are_refused_without_a_wait),
        RIGGED(no_more_of_a_segment_is_read_than_the_limit),
        RIGGED(nonsense_on_the_socket_ends_only_that_connection),
        RIGGED(a_descriptor_that_blocks_on_closing_does_not_hold_the_collector),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
