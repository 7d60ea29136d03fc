/* Invented drivers' records, through a FIFO or a file in the test's own folder. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "collectord/base/proc.h"
#include "collectord/model/gpu_fault_list.h"
#include "shm/format/names.h"
#include "shm/format/segment.h"
#include "tests/support/rig.h"

#define LOG "kernel.log"
#define FOLLOWS_LOG "kernel_log = " LOG "\n"
#define XID_ON(bus) "NVRM: Xid (PCI:0000:" #bus ":00): "
#define XID "4,1,1,-;" XID_ON(3b)
#define AMD_ON(bus) "amdgpu 0000:" #bus ":00.0: amdgpu: "
#define PAGE_FAULT "[gfxhub] page fault (src_id:0 ring:24 vmid:3 pasid:32770)\n"

static void follow_fifo_with(const char *wrapper, const char *settings) {
    assert_int_equal(mkfifo(LOG, 0600), 0);
    start_collector_with(wrapper, format(FOLLOWS_LOG "%s", settings));
}

static void follow_fifo(void) {
    follow_fifo_with("", "");
}

/* Each call is a writer that comes and goes. */
PRINTF_LIKE(1) static void kernel_says(const char *template, ...) {
    auto_close int fd = open(LOG, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    va_list arguments;
    va_start(arguments, template);
    assert_true(vdprintf(fd, template, arguments) > 0);
    va_end(arguments);
}

static int open_segment(const struct process *process) {
    return open(shell("find /proc/%d/fd -lname '*" SEGMENT_NAME_PREFIX "*' -printf %%p -quit",
                      process->pid),
                O_RDWR | O_CLOEXEC);
}

static struct process *start_on_gpu(const char *prefix, uint8_t bus) {
    struct process *process = await_ready(start("%s deaths-static waits", prefix));
    auto_close int segment = open_segment(process);
    uint64_t device = pci_address(0, bus, 0);
    assert_int_equal(
        pwrite(segment, &device, sizeof device, offsetof(struct segment_header, device_addresses)),
        sizeof device);
    return process;
}

static const json_t *incidents_of(const struct process *process) {
    json_t *found = keep_json(json_array());
    const json_t *list = incidents();
    for (size_t i = 0; i < json_array_size(list); i++)
        if (member_integer(json_array_get(list, i), "pid") == process->pid)
            json_array_append(found, incident_at(list, i));
    return found;
}

static const json_t *faults_of(const struct process *process) {
    const json_t *found = incidents_of(process);
    assert_int_equal(json_array_size(found), 1);
    return json_object_get(json_array_get(found, 0), "gpu_faults");
}

static const json_t *only_fault_of(const struct process *process) {
    const json_t *faults = faults_of(process);
    if (json_array_size(faults) != 1)
        fail_msg("not one fault: %s", as_text(faults));
    return json_array_get(faults, 0);
}

static struct process *crash(struct process *process) {
    return end_with(process, SIGSEGV);
}

static json_int_t counted(const char *code) {
    settle();
    return member_integer(
        element_with(json_object_get(collector_status(""), "gpu_faults"), "code", code), "count");
}

static void assert_inferred(const json_t *fault, const char *code) {
    assert_member(fault, "code", code);
    assert_true(member_is_set(fault, "inferred"));
    assert_true(json_is_null(json_object_get(fault, "text")));
}

TEST(a_fault_goes_to_the_process_that_it_names_and_to_no_neighbour) {
    follow_fifo();
    struct process *named = start_on_gpu("", 0x3b);
    struct process *neighbour = start_on_gpu("", 0x3b);
    kernel_says(XID "31, pid=%d, na", named->pid);
    settle();
    kernel_says("me=app, at 0x7f3a\033[2J\n" XID "31, pid=%d, again\n", named->pid);
    kernel_says(XID "13, pid=%d, name=no_client, x\n", getpid());
    const json_t *fault = only_fault_of(crash(named));
    assert_member(fault, "driver", "nvidia");
    assert_member(fault, "code", "Xid 31");
    assert_member(fault, "blame", "program");
    assert_member(fault, "device", "0000:3b:00");
    assert_number(fault, "count", 2);
    assert_false(member_is_set(fault, "inferred"));
    assert_member(fault, "text",
                  format(XID_ON(3b) "31, pid=%d, name=app, at 0x7f3a\\x1b[2J", named->pid));
    const char *report = shell("afterlog show --dir store");
    assert_contains(report, "GPU 0000:3b:00: Xid 31, illegal memory access on the GPU, at ");
    assert_contains(report, "(2 times)\n    points at the program; run");
    assert_string_equal(as_text(faults_of(crash(neighbour))), "[]");
}

TEST(a_thread_id_stands_for_its_process) {
    follow_fifo();
    struct process *process = start("obeys");
    dprintf(process->input, "helper 1\n");
    await_text(process, &process->out, "did helper");
    const char *tid =
        shell("ls /proc/%d/task | grep -vx %d | tr -d '\\n'", process->pid, process->pid);
    kernel_says(XID "43, pid=%s, name=helper, x\n", tid);
    settle();
    assert_member(only_fault_of(crash(process)), "code", "Xid 43");
}

TEST(a_fault_without_a_pid_is_inferred_from_the_device) {
    follow_fifo();
    struct process *on_it = start_on_gpu("", 0x3b);
    struct process *elsewhere = start_on_gpu("", 0x5e);
    kernel_says(XID "999, pid='<unknown>', name=<unknown>, at 0x7f3a\n");
    const json_t *fault = only_fault_of(crash(on_it));
    assert_inferred(fault, "Xid 999");
    assert_member(fault, "blame", "unknown");
    assert_contains(shell("afterlog show --dir store"), "(inferred from device and time)");
    assert_string_equal(as_text(faults_of(crash(elsewhere))), "[]");
}

TEST(records_of_two_amd_gpus_are_joined_each_to_its_own_fault) {
    follow_fifo();
    struct process *first = start_on_gpu("", 0xc1);
    struct process *second = start_on_gpu("", 0xc5);
    /* clang-format off */
    kernel_says(AMD_ON(c1) PAGE_FAULT
                AMD_ON(c5) PAGE_FAULT
                AMD_ON(c5) " Process b pid %d thread b pid 1\n"
                AMD_ON(c1) " in process a pid %d thread a pid 1\n"
                AMD_ON(c1) "  in page starting at address 0xaaaa from client 27\n"
                AMD_ON(c5) "  in page starting at address 0xbbbb from client 27\n"
                AMD_ON(c5) "ring gfx timeout, signaled seq=1, emitted seq=2\n"
                AMD_ON(c5) " Process b pid %d thread b pid 1\n"
                AMD_ON(c5) "GPU reset begin!\n",
                second->pid, first->pid, second->pid);
    /* clang-format on */
    assert_contains(
        member_text(only_fault_of(crash(first)), "text"),
        format("; in process a pid %d thread a pid 1; in page starting at address 0xaaaa",
               first->pid));
    const json_t *faults = faults_of(crash(second));
    assert_int_equal(json_array_size(faults), 3);
    assert_contains(member_text(json_array_get(faults, 0), "text"), "0xbbbb");
    assert_contains(member_text(json_array_get(faults, 1), "text"), "ring gfx timeout");
    assert_inferred(json_array_get(faults, 2), "reset");
}

static int watch_for_renames(const char *folder) {
    int fd = inotify_init1(IN_CLOEXEC);
    assert_true(inotify_add_watch(fd, folder, IN_MOVED_TO) >= 0);
    return fd;
}

static const char *await_packet(int fd) {
    char packet[4096] = "";
    assert_int_equal(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, DEADLINE_MS), 1);
    assert_true(read(fd, packet, sizeof packet - 1) > 0);
    return format("%s", packet);
}

TEST(a_late_record_reaches_an_incident_that_is_already_stored) {
    follow_fifo();
    struct process *process = crash(start_on_gpu("", 0x3b));
    const char *id = member_text(only_incident(), "id");
    kernel_says(XID "31, pid=%d, name=app, x\n", process->pid);
    assert_contains(member_text(only_fault_of(process), "text"), "name=app");

    /* Nothing follows this one, so the collector must stop waiting for its process. */
    auto_close int renames = watch_for_renames(format("store/%u/%s", geteuid(), id));
    kernel_says(AMD_ON(3b) PAGE_FAULT);
    await_packet(renames);
    assert_inferred(json_array_get(faults_of(process), 1), "page fault");
}

TEST(a_record_that_is_read_while_the_incident_is_made_reaches_it) {
    follow_fifo();
    struct process *process = start_on_gpu("", 0x3b);
    settle();
    /* The worker waits for this lock, after it has been given the faults so far. */
    auto_close int segment = open_segment(process);
    struct flock lock = {.l_type = F_WRLCK, .l_start = SEGMENT_LOCK_TRACER, .l_len = 1};
    assert_int_equal(fcntl(segment, F_OFD_SETLK, &lock), 0);
    kernel_says(XID "79, gone\n");
    await_log("Xid 79");
    kernel_says(XID "48, bad\n");
    await_log("Xid 48");
    close_fd(&segment);
    assert_int_equal(json_array_size(faults_of(process)), 2);
}

TEST(a_hardware_fault_saves_those_on_the_device_once_and_they_go_on) {
    follow_fifo();
    struct process *on_it = start_on_gpu("AFTERLOG_JOB=train AFTERLOG_RANK=1", 0x3b);
    struct process *elsewhere = start_on_gpu("", 0x5e);
    kernel_says(XID "63, remapped\n" XID "145, RLW Nonfatal XC0\n" XID "154, changed\n");
    assert_int_equal(json_array_size(incidents()), 0);
    for (int i = 0; i < 3; i++) {
        kernel_says(XID "79, gone\n");
        settle();
    }
    const json_t *incident = only_incident();
    assert_number(incident, "pid", on_it->pid);
    assert_member(incident, "reason", "error");
    assert_member(incident, "message", "hardware fault on GPU 0000:3b:00: Xid 79");
    assert_numbered_records(incident, 1000);
    const char *report = shell("afterlog show --dir store");
    assert_contains(report, "points at the hardware");
    assert_contains(strstr(report, "points at the hardware"), "only a consequence");
    assert_contains(report, "... 1 more from the driver");
    assert_exited(finish(elsewhere), 0);
    crash(on_it);
    settle();
    assert_contains(
        shell("afterlog job --dir store train"),
        format("hardware fault on %s, GPU 0000:3b:00: Xid 79", member_text(incident, "host")));
    assert_int_equal(count_in(end_with(rig.collector, SIGTERM)->err.text, "hardware fault on"), 1);
}

TEST(no_user_sees_what_a_record_says_of_another) {
    share_programs();
    follow_fifo();
    struct process *alice = start_on_gpu(AS_ALICE, 0x3b);
    struct process *bob = start_on_gpu(AS_BOB, 0x3b);
    kernel_says(XID "31, pid=%d, name=secret, at 0xfeed\n" XID "94, pid=%d, name=secret, x\n" XID
                    "48, pid=%d, name=secret, at 0xfeed\n",
                alice->pid, alice->pid, alice->pid);
    await_log(format("uid %d", ALICE));
    await_log(format("uid %d", BOB));
    kernel_says(XID "95, pid=%d, name=secret, x\n", alice->pid);
    await_log("Xid 95");
    /* Stopping waits for the incidents to be amended. */
    assert_lacks(end_with(rig.collector, SIGTERM)->err.text, "secret");

    assert_int_equal(count_in(as_text(faults_of(alice)), "name=secret"), 4);
    const json_t *his = faults_of(bob);
    assert_int_equal(json_array_size(his), 2);
    assert_inferred(json_array_get(his, 0), "Xid 48");
    assert_inferred(json_array_get(his, 1), "Xid 95");
    assert_exited(run("grep -rq secret store/%d", BOB), 1);
    assert_string_equal(shell("find store/%d ! -uid %d", BOB, BOB), "");
}

TEST(the_admin_hears_of_a_hardware_fault_that_hit_no_client) {
    auto_close int renames = watch_for_renames(".");
    follow_fifo_with("", "[metrics]\nfile = afterlog.prom\ninterval = 10ms");
    kernel_says(XID "79, gone\n" XID "79, gone\n" XID "31, pid=1, name=a, x\n");
    await_log("hardware fault on GPU 0000:3b:00: Xid 79: the GPU has fallen off the bus; drain");
    while (!strstr(run("cat afterlog.prom")->out.text, "Xid 31"))
        await_packet(renames);
    const char *metrics = shell("cat afterlog.prom");
    assert_contains(metrics, "\nafterlog_gpu_faults_total{driver=\"nvidia\",device=\"0000:3b:00\","
                             "code=\"Xid 79\",blame=\"hardware\",recovery=\"reboot\"} 2\n");
    assert_contains(metrics, "\nafterlog_kernel_log_followed 1\n");
    if (has_command("promtool"))
        shell("promtool check metrics <afterlog.prom");
    const char *status = shell("afterlog status");
    assert_contains(status, "hardware fault on 0000:3b:00, Xid 79: 2; it needs a reboot\n");
    assert_contains(status, "do not point at the hardware: 1\n");
}

TEST(the_journal_gets_fields_to_match_at_error_priority) {
    skip_unless_root();
    shell("mkdir -p run/systemd/journal");
    auto_close int journal = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const struct sockaddr_un address = {AF_UNIX, "run/systemd/journal/socket"};
    assert_int_equal(bind(journal, (const struct sockaddr *)&address, sizeof address), 0);
    follow_fifo_with("unshare --mount sh -c 'mount --bind run /run && "
                     "JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec \"$@\"' sh",
                     "");
    kernel_says(XID "31, pid=1, name=a, x\n" XID "48, pid=1, name=a, x\n" XID "119, x\n");
    const char *entry = await_packet(journal);
    assert_contains(entry, "\nPRIORITY=3\nMESSAGE_ID=9d0c6b1e7a5f4c38b2e41f6a83d7c590\n");
    assert_contains(entry,
                    "\nAFTERLOG_GPU_FAULT_DEVICE=0000:3b:00\nAFTERLOG_GPU_FAULT_CODE=Xid 48\n"
                    "AFTERLOG_GPU_FAULT_BLAME=hardware\n");
    assert_contains(await_packet(journal), "\nPRIORITY=4\n");
}

/* Plain files stand for the devices, and for what the kernel shows of them. */
TEST(open_device_files_stand_in_for_declared_devices) {
    skip_unless_root();
    shell(
        "mkdir -p driver/nvidia/gpus/0000:3b:00.0 driver/nvidia/gpus/0000:5e:00.0 "
        "class/drm/renderD128 dev/dri dev/shm; touch dev/nvidia1 dev/dri/renderD128; "
        "printf 'Model: x\\nDevice Minor: \\t 1\\n' >driver/nvidia/gpus/0000:3b:00.0/information; "
        "printf 'Model: x\\nDevice Minor: \\t 0\\n' >driver/nvidia/gpus/0000:5e:00.0/information; "
        "ln -s ../../../0000:c1:00.0 class/drm/renderD128/device");
    follow_fifo_with("unshare --mount sh -c 'mount --bind driver /proc/driver && "
                     "mount --bind class /sys/class && exec \"$@\"' sh",
                     "");
    struct process *process = await_ready(
        start("unshare --mount sh -c 'mount --bind /dev/shm dev/shm && mount --rbind dev /dev && "
              "exec deaths waits 7</dev/nvidia1 8</dev/dri/renderD128'"));
    kernel_says(XID_ON(5e) "13, x\n" XID_ON(3b) "31, x\n" AMD_ON(c1) "GPU reset begin!\n");
    settle();
    const json_t *faults = faults_of(crash(process));
    assert_int_equal(json_array_size(faults), 2);
    assert_inferred(json_array_get(faults, 0), "Xid 31");
    assert_inferred(json_array_get(faults, 1), "reset");
}

TEST(a_file_is_followed_from_its_end_and_through_rotation) {
    kernel_says(XID "48, history\n");
    start_collector_with("", FOLLOWS_LOG);
    kernel_says("Dec 25 10:15:02 n1 kernel: [ 12.345678] " XID_ON(3b) "79, gone\n");
    await_log("Xid 79");
    shell("mv " LOG " old.log");
    kernel_says("[ 13.000000] " XID_ON(3b) "95, in a new file, and longer than the next\n");
    await_log("Xid 95");
    assert_int_equal(truncate(LOG, 0), 0);
    kernel_says(XID_ON(3b) "64, x\n");
    await_log("Xid 64");
    assert_int_equal(counted("Xid 48"), 0);
    assert_int_equal(counted("Xid 79"), 1);
}

TEST(a_reload_changes_the_log_or_turns_it_off) {
    start_collector_with("", "kernel_log = /dev/null");
    await_log("cannot follow the kernel log at /dev/null: it is not /dev/kmsg, a FIFO or a file");
    reload_collector_with(FOLLOWS_LOG);
    assert_false(member_is_set(collector_status(""), "kernel_log_followed"));
    kernel_says(XID "79, in a file that was missing\n");
    await_log("Xid 79");
    assert_true(member_is_set(collector_status(""), "kernel_log_followed"));
    reload_collector_with("kernel_log = off");
    assert_contains(shell("afterlog-collectord --config collector.ini --check-config"),
                    "\nkernel_log = off ");
    kernel_says(XID "79, gone\n");
    assert_int_equal(counted("Xid 79"), 1);
}

TEST(what_a_fifo_held_before_the_start_is_skipped) {
    assert_int_equal(mkfifo(LOG, 0600), 0);
    auto_close int holder = open(LOG, O_RDWR | O_CLOEXEC);
    kernel_says(XID "48, history\n");
    start_collector_with("", FOLLOWS_LOG);
    kernel_says(XID "79, gone\n");
    assert_int_equal(counted("Xid 79"), 1);
    assert_int_equal(counted("Xid 48"), 0);
}

static long collector_figure(const char *key) {
    char status[STATUS_SIZE];
    read_text(status, sizeof status, "/proc/%d/status", rig.collector->pid);
    return strtol(status_field(status, key), NULL, 10);
}

static long collector_turns(void) {
    return collector_figure("voluntary_ctxt_switches") +
           collector_figure("nonvoluntary_ctxt_switches");
}

TEST(a_fifo_without_a_writer_lets_the_collector_sleep) {
    follow_fifo();
    kernel_says(XID "79, gone\n");
    await_log("Xid 79");
    /* It may still be busy with that record, or with its first look at the store. */
    bool has_slept = false;
    for (int i = 0; i < 20 && !has_slept; i++) {
        long before = collector_turns();
        poll(NULL, 0, 300);
        has_slept = collector_turns() == before &&
                    strstr(shell("cat /proc/%d/stat", rig.collector->pid), ") S ");
    }
    assert_true(has_slept);
}

TEST(a_flood_takes_bounded_memory_and_hides_no_hardware_fault) {
    follow_fifo();
    struct process *process = start_on_gpu("", 0x3b);
    settle();
    long before_kib = collector_figure("RssAnon");
    shell("awk 'BEGIN { for (i = 0; i < 200000; i++) printf \"NVRM: Xid (PCI:%%04x:3b:00): %%d, "
          "x\\n\", "
          "i %% 2 * i, 1000 + i }' >" LOG);
    kernel_says(XID "79, gone\n");
    const json_t *faults = faults_of(process);
    assert_int_equal(json_array_size(faults), GPU_FAULTS_KEPT);
    assert_non_null(element_with(faults, "code", "Xid 79"));
    assert_int_equal(counted("Xid 79"), 1);
    assert_int_equal(counted("other"), 200000 - 128);
    assert_true(IS_SANITIZED || collector_figure("RssAnon") - before_kib < 2048);
}

TEST(garbage_and_what_is_not_the_kernels_are_passed_over) {
    follow_fifo();
    struct process *process = start_on_gpu("", 0x3b);
    shell("gzip -1 <$BUILD/bin/afterlog-collectord >" LOG
          "; head -c 1000000 /dev/zero | tr '\\0' x >" LOG);
    kernel_says("\n12,1,1,-;" XID_ON(3b) "79, from a program\n"
                                         "4,2,2,-;audit: name=" XID_ON(3b) "79, quoted\n" AMD_ON(
                                             3b) " Process a pid %d thread a pid 1\n",
                process->pid);
    kernel_says(XID "31, pid=%d, \xff%05000d\n", process->pid, 0);
    assert_member(only_fault_of(crash(process)), "code", "Xid 31");
    assert_int_equal(json_array_size(json_object_get(collector_status(""), "gpu_faults")), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_fault_goes_to_the_process_that_it_names_and_to_no_neighbour),
        RIGGED(a_thread_id_stands_for_its_process),
        RIGGED(a_fault_without_a_pid_is_inferred_from_the_device),
        RIGGED(records_of_two_amd_gpus_are_joined_each_to_its_own_fault),
        RIGGED(a_late_record_reaches_an_incident_that_is_already_stored),
        RIGGED(a_record_that_is_read_while_the_incident_is_made_reaches_it),
        RIGGED(a_hardware_fault_saves_those_on_the_device_once_and_they_go_on),
        RIGGED(no_user_sees_what_a_record_says_of_another),
        RIGGED(the_admin_hears_of_a_hardware_fault_that_hit_no_client),
        RIGGED(the_journal_gets_fields_to_match_at_error_priority),
        RIGGED(open_device_files_stand_in_for_declared_devices),
        RIGGED(a_file_is_followed_from_its_end_and_through_rotation),
        RIGGED(a_reload_changes_the_log_or_turns_it_off),
        RIGGED(what_a_fifo_held_before_the_start_is_skipped),
        RIGGED(a_fifo_without_a_writer_lets_the_collector_sleep),
        RIGGED(a_flood_takes_bounded_memory_and_hides_no_hardware_fault),
        RIGGED(garbage_and_what_is_not_the_kernels_are_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
