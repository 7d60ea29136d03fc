/* `afterlog run` inside a job that is near its cgroup's memory limit. */
#include <signal.h>

#include "tests/support/cgroup.h"
#include "tests/support/rig.h"

#define GAVE_UP "no symbols: too little memory"

/* Makes `heavy`, a copy of `deaths` whose debug data inflates to this size. */
static void make_heavy(const char *size) {
    skip_unless(!IS_SANITIZED, "the sanitizers need more memory than the cgroup has");
    skip_unless(has_command("objcopy"), "needs objcopy");
    shell("objcopy --dump-section .debug_str=strings $BUILD/programs/deaths-static plain; "
          "truncate -s %s strings; objcopy --update-section .debug_str=strings plain; "
          "objcopy --compress-debug-sections=zlib plain heavy; rm plain strings",
          size);
}

static const struct process *run_in_cgroup(const char *script) {
    return run("sh -c 'echo $$ >%s/cgroup.procs; %s'", cgroup, script);
}

static void assert_no_kill(void) {
    assert_contains(shell("cd %s; cat memory.events || cat memory.oom_control", cgroup),
                    "\noom_kill 0\n");
}

static void assert_only_offsets(const json_t *incident) {
    assert_contains(as_text(json_object_get(incident, "notes")), GAVE_UP);
    const json_t *frames = json_object_get(faulting_thread(incident), "frames");
    assert_true(json_array_size(frames) > 2);
    assert_string_equal(path_base(member_text(json_array_get(frames, 0), "module")), "heavy");
    assert_true(member_is_set(json_array_get(frames, 0), "offset"));
}

TEST(symbols_that_do_not_fit_are_given_up_before_the_kernel_kills) {
    make_memory_cgroup();
    make_heavy("64M");
    assert_died_of(run_in_cgroup("exec afterlog run --dir store -- ./heavy segv"), SIGSEGV);
    assert_no_kill();
    const json_t *incident = only_incident();
    assert_only_offsets(incident);
    assert_numbered_records(incident, 1000);
}

TEST(workers_that_would_each_fit_alone_do_not_add_up_to_a_kill) {
    make_memory_cgroup();
    make_heavy("12M");
    run_in_cgroup("exec afterlog run --dir store -- sh -c "
                  "\"for i in 1 2 3 4; do ./heavy segv & done; wait\"");
    assert_no_kill();
    assert_int_equal(json_array_size(incidents()), 4);
}

/* Without the C library's debug data, which may be installed and is large. */
#define HIDE_DEBUG_FILES "mount -t tmpfs none /usr/lib/debug; "

TEST(cached_files_cost_no_symbols) {
    make_memory_cgroup();
    make_heavy("4M");
    skip_unless(!strstr(shell("stat -f -c %%T ."), "tmpfs"), "needs /tmp on a disk");
    shell("dd if=/dev/zero of=data bs=1M count=64 oflag=direct");
    run_in_cgroup("cat data >/dev/null; exec unshare -m sh -c \"" HIDE_DEBUG_FILES
                  "exec afterlog run --dir store -- ./heavy segv\"");
    assert_no_kill();
    assert_faulted_at(only_incident(), "write_nowhere", "scenario.h", "segv");
}

/* With files in place of the kernel's, since a machine has its memory controller in one version. */
TEST(the_limit_of_cgroup_v2_is_read) {
    skip_unless_root();
    skip_unless(run("grep -q ^0:: /proc/self/cgroup")->status == 0, "needs cgroup v2");
    make_heavy("64M");
    run("unshare -m sh -c 'mount -t tmpfs none /sys/fs/cgroup; "
        "echo 1000000000 >/sys/fs/cgroup/memory.max; echo 990000000 "
        ">/sys/fs/cgroup/memory.current; "
        "exec afterlog run --dir store -- ./heavy segv'");
    assert_only_offsets(only_incident());
}

#define LIMITED(test) cmocka_unit_test_setup_teardown(test, rig_setup, remove_cgroup)

int main(void) {
    const struct CMUnitTest tests[] = {
        LIMITED(symbols_that_do_not_fit_are_given_up_before_the_kernel_kills),
        LIMITED(workers_that_would_each_fit_alone_do_not_add_up_to_a_kill),
        LIMITED(cached_files_cost_no_symbols),
        LIMITED(the_limit_of_cgroup_v2_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
