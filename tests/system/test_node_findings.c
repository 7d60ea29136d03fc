/* Findings about the node, from a kernel log, a sysfs tree and a dead mount of the test's own. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mount.h>

#include "tests/support/findings.h"
#include "tests/support/jobs.h"
#include "tests/support/ranks.h"

#define PORT "class/infiniband/mlx5_0/ports/1/"

static const char *mounted;

static void mount_over(const char *source, const char *target) {
    skip_unless_root();
    skip_unless(mount(source, target, NULL, MS_BIND, NULL) == 0,
                "this kernel lacks what is to be replaced");
    mounted = target;
}

static int unmount(void **state) {
    if (mounted)
        umount2(mounted, MNT_DETACH);
    mounted = NULL;
    return rig_teardown(state);
}

static const char *dump(const struct process *process) {
    shell("afterlog dump %d", process->pid);
    return findings_of(last_incident());
}

static void follow_log(void) {
    shell(">kernel.log");
    start_collector_with("", "kernel_log = kernel.log\n");
}

static void kernel_says(const char *line) {
    auto_close int fd = open("kernel.log", O_WRONLY | O_APPEND | O_CLOEXEC);
    assert_true(dprintf(fd, "3,1,1,-;%s\n", line) > 0);
    settle();
}

TEST(kernel_lines_are_told_in_words_that_name_no_user) {
    static const char *const rows[][2] = {
        {"INFO: task secret:4242 blocked for more than 120 seconds.",
         "kernel: the kernel logged a hung task, "},
        {"I/O error, dev nvme0n1, sector 8 op 0x0:(READ) flags 0x0",
         "storage: the kernel logged an I/O error on disk nvme0n1, "},
        {"nfs: server 10.0.0.7 not responding, still trying",
         "no answer from the NFS server 10.0.0.7, "},
        {"LustreError: 167-0: fs-OST0003-osc-ffff: This client was evicted by fs-OST0003; in "
         "progress",
         "evicted by Lustre's fs-OST0003, "},
        {"mlx5_core 0000:3b:00.1: poll_health:835:(pid 0): device's health compromised - reached "
         "miss count",
         "hardware: the kernel logged a fatal error of the network card 0000:3b:00.1, "},
        {"mce: [Hardware Error]: Machine check events logged", "a machine check"},
        {"Memory failure: 0x1234: Sending SIGBUS to secret:4242 due to hardware memory corruption",
         "hardware: the kernel logged a memory error"},
    };
    follow_log();
    struct process *process = await_ready(start(TROUBLES "waits"));
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        kernel_says(rows[i][0]);
    const char *findings = dump(process);
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        assert_contains(findings, rows[i][1]);
    assert_int_equal(count_in(findings, "\n"), ARRAY_SIZE(rows));
    assert_lacks(findings, "secret");
}

TEST(a_line_from_before_the_process_or_in_a_users_words_is_no_finding) {
    follow_log();
    kernel_says("critical medium error, dev sda, sector 8");
    struct process *process = await_ready(start(TROUBLES "waits"));
    kernel_says("Memory failure:[4242]: segfault at 0 ip 0 sp 0 error 6");
    kernel_says("audit: comm=\"critical medium error, dev sda\"");
    assert_string_equal(dump(process), "");
}

/* The collector reads the ports in a child, which it has reaped once it has no other. */
static struct process *start_on_network(void) {
    shell("mkdir -p " PORT "counters && cd " PORT " && echo '4: ACTIVE' >state && "
          "for name in link_downed link_error_recovery symbol_error port_rcv_errors; do "
          "echo 500 >counters/$name; done && cp -r . ../2 && echo '1: DOWN' >../2/state");
    mount_over("class", "/sys/class");
    start_collector();
    struct process *process = await_ready(start("%s " TROUBLES "waits", as_rank("7", 0, 1, 0)));
    settle();
    shell("while pgrep -P %d >/dev/null; do :; done", rig.collector->pid);
    return process;
}

TEST(only_a_ports_changes_count) {
    struct process *process = start_on_network();
    assert_string_equal(dump(process), "");
    shell("echo 900 >" PORT "counters/symbol_error; echo 502 >" PORT "counters/port_rcv_errors");
    dump(process);
    assert_found("network: symbol_error of port 1 of mlx5_0 rose by 400 within the last ");
    shell("echo 501 >" PORT "counters/link_downed");
    assert_contains(dump(process), ", and is up again");
    shell("echo '1: DOWN' >" PORT "state");
    end_with(process, SIGBUS);
    assert_found("port_down: port 1 of mlx5_0 went down");
    const json_t *verdict = verdict_of("");
    assert_member(verdict, "advice", "drain");
    assert_member(json_array_get(json_object_get(verdict, "findings"), 0), "kind", "port_down");
    assert_contains(shell("afterlog job --dir store"), "Found: port 1 of mlx5_0 went down");
    assert_contains(shell("afterlog job --dir store --html -o page.html >&2; cat page.html"),
                    "Found: port 1 of mlx5_0 went down");
}

TEST(a_card_that_does_not_answer_delays_nothing_else) {
    struct process *process = start_on_network();
    shell("cd " PORT "counters && rm symbol_error && mkfifo symbol_error");
    dump(process);
    assert_found("network: the network card mlx5_0 does not answer");
}

TEST(pressure_explains_a_wait_and_no_crash) {
    shell("mkdir pressure && printf 'some avg10=90.00 avg60=80.00\\nfull avg10=70.00 "
          "avg60=61.50\\n' >pressure/io");
    mount_over("pressure", "/proc/pressure");
    start_collector();
    struct process *process = await_ready(start(TROUBLES "waits"));
    dump(process);
    assert_contains(as_text(last_incident()), "waited for I/O for 61% of the last minute");
    run(TROUBLES "null_pointer");
    assert_lacks(as_text(last_incident()), "waited for I/O");
}

/* A FUSE file system whose server never answers. Closing the descriptor fails all that wait. */
static int mount_dead(void) {
    skip_unless_root();
    int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    shell("mkdir dead");
    skip_unless(fd >= 0 && mount("dead", "dead", "fuse", 0,
                                 format("fd=%d,rootmode=40000,user_id=0,group_id=0", fd)) == 0,
                "FUSE cannot be mounted");
    mounted = "dead";
    return fd;
}

TEST(a_thread_on_a_dead_mount_has_its_stack_its_call_and_its_file) {
    auto_close int server = mount_dead();
    start_collector();
    struct process *process = await_ready(start(TROUBLES "opens_in_thread dead/input"));
    shell("until grep -qs 'State:.D' /proc/%d/task/*/status; do :; done", process->pid);
    const char *findings = dump(process);
    assert_contains(findings, " waits in openat of dead/input, in state D");
    assert_contains(findings,
                    format("storage: the file system of %s/dead does not answer", rig.folder));
    assert_number(frame_in_any_thread(last_incident(), "open_file"), "line",
                  marked_line("troubles.c", "open"));
    assert_contains(shell("afterlog show --dir store"), "open_file");
    close_fd(&server);
    assert_exited(finish(process), 0);
}

#define MOUNTING(test) cmocka_unit_test_setup_teardown(test, rig_setup, unmount)

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(kernel_lines_are_told_in_words_that_name_no_user),
        RIGGED(a_line_from_before_the_process_or_in_a_users_words_is_no_finding),
        MOUNTING(only_a_ports_changes_count),
        MOUNTING(a_card_that_does_not_answer_delays_nothing_else),
        MOUNTING(pressure_explains_a_wait_and_no_crash),
        MOUNTING(a_thread_on_a_dead_mount_has_its_stack_its_call_and_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
