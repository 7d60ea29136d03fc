/* Drop-ins, --check-config, the stores that the settings name, and the environment list. */
#include <signal.h>
#include <sys/socket.h>

#include "config/config.h"
#include "tests/support/rig.h"

#define CHECK "afterlog-collectord --check-config "
#define DROP_INS "etc/afterlog/afterlog.conf.d"
#define MAIN_FILE "etc/afterlog/afterlog.ini"

static void write_file(const char *path, const char *content) {
    shell("mkdir -p \"$(dirname '%s')\"", path);
    auto_fclose FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(content, file);
}

/* Runs a command that sees the rig's etc folder as /etc. */
static struct process *run_with_etc(const char *command) {
    return run("unshare --mount sh -c 'mkdir -p etc && cp /etc/ld.so.cache etc; mount -t tmpfs "
               "tmpfs /etc && cp -a etc/. /etc && exec %s'",
               command);
}

TEST(drop_ins_override_in_byte_order_and_leftovers_are_passed_over) {
    write_file(MAIN_FILE, "[collector]\non_incident = /bin/true\n[retention]\nmax_age = 1d\n"
                          "max_size = 1.5G\n[metrics]\nfile = /m/a.prom\n");
    write_file(DROP_INS "/10.conf", "[retention]\nmax_age = 2d\nmax_incidents = 1\n");
    write_file(DROP_INS "/9.ini", "[retention]\nmax_incidents = 2\nkeep_free = 1M\n");
    write_file(DROP_INS "/Z.conf", "[retention]\nkeep_free = 2M\n");
    write_file(DROP_INS "/a.conf", "[retention]\nkeep_free = off\n[collector]\non_incident =\n"
                                   "[metrics]\nfile =\n");
    static const char *const leftovers[] = {"a.conf~", "a.conf.dpkg-old", "a.ini.rpmsave",
                                            ".a.conf", "site"};
    for (size_t i = 0; i < ARRAY_SIZE(leftovers); i++)
        write_file(format(DROP_INS "/%s", leftovers[i]), "nonsense");

    const struct process *check = run(CHECK "--config " MAIN_FILE);
    assert_exited(check, 0);
    assert_contains(check->out.text, "\nmax_size = 1536M  # " MAIN_FILE ":5\n");
    assert_contains(check->out.text, "\nmax_age = 2d  # " DROP_INS "/10.conf:2\n");
    assert_contains(check->out.text, "\nmax_incidents = 2  # " DROP_INS "/9.ini:2\n");
    assert_contains(check->out.text, "\nkeep_free = none  # " DROP_INS "/a.conf:2\n");
    assert_contains(check->out.text, "\non_incident =\n");
    assert_contains(check->out.text, "\nfile =\n");
    assert_int_equal(count_in(check->err.text, "\n"), ARRAY_SIZE(leftovers));
    for (size_t i = 0; i < ARRAY_SIZE(leftovers); i++)
        assert_contains(check->err.text, format("passed over " DROP_INS "/%s: ", leftovers[i]));
}

TEST(a_bad_drop_in_is_named_and_changes_nothing) {
    write_file(MAIN_FILE, "[retention]\nmax_age = 1d\n");
    write_file(DROP_INS "/site.conf", "[retention]\n\nmax_sise = 1G\n");
    const struct process *check = run(CHECK "-c " MAIN_FILE);
    assert_exited(check, 1);
    assert_string_equal(check->out.text, "");
    assert_contains(check->err.text,
                    "site.conf:3: unknown key 'max_sise'; the nearest is 'max_size'");

    static struct config config = {.max_age_ms = 7};
    char buffer[512];
    struct text error = text_over(buffer, sizeof buffer);
    assert_true(config_load(&config, MAIN_FILE, &error) < 0);
    assert_int_equal(config.max_age_ms, 7);
    assert_exited(run(CHECK "-c missing.ini"), 1);
}

TEST(a_hook_that_cannot_be_run_is_pointed_out) {
    write_file(MAIN_FILE, "[collector]\non_incident = /no/such hook\n");
    const struct process *check = run(CHECK "-c " MAIN_FILE);
    assert_exited(check, 0);
    assert_contains(check->err.text, "cannot run /no/such: No such file");
}

TEST(drop_ins_need_no_main_file_in_etc) {
    skip_unless_root();
    assert_exited(run_with_etc(CHECK), 0);
    write_file(DROP_INS "/site.conf", "[retention]\nmax_age = 3d\n");
    assert_contains(run_with_etc(CHECK)->out.text, "max_age = 3d  # /" DROP_INS "/site.conf:2\n");
}

static size_t count_listed(const char *as_user) {
    const struct process *list = run_with_etc(format("%s ./afterlog list --json", as_user));
    assert_exited(list, 0);
    assert_string_equal(list->err.text, "");
    return count_in(list->out.text, rig.folder);
}

TEST(the_verbs_read_every_nodes_store_without_a_collector) {
    skip_unless_root();
    shell("cp $BUILD/bin/afterlog $BUILD/programs/deaths-static .; mkdir -m 1777 'all [1]'");
    for (int node = 1; node <= 2; node++)
        run(AS(61001) "./afterlog run --dir 'all [1]/node%d' -- ./deaths-static segv $PWD", node);
    assert_int_equal(count_listed(AS(61001)), 0);

    write_file(MAIN_FILE, format("[store]\ndir = %s/all [1]/node1\n", rig.folder));
    assert_int_equal(count_listed(AS(61001)), 1);
    write_file(DROP_INS "/nodes.conf", format("[store]\ndir = %s/all [1]/%%h\n", rig.folder));
    assert_int_equal(count_listed(AS(61001)), 2);
    assert_int_equal(count_listed(""), 2);

    shell("cd all*/node2; chown -R 61002 .; chmod -R a+rX .");
    assert_int_equal(count_listed(AS(61001)), 1);
    write_file(MAIN_FILE, "nonsense");
    assert_int_equal(count_listed(AS(61001)), 0);
}

static const json_t *environment_of(const json_t *incident) {
    return json_object_get(incident, "environment");
}

static bool shared_memory_has(const char *text) {
    char buffer[SEGMENT_PATH_SIZE];
    struct text prefix = text_over(buffer, sizeof buffer);
    text_append_segment_prefix(&prefix, rig.socket);
    assert_int_equal(count_segments(), 1);
    return run("grep -qa '%s' /dev/shm/%s*", text, prefix.data)->status == 0;
}

TEST(only_listed_variables_reach_shared_memory_and_outlast_sigkill) {
    start_collector_with("", "[store]\nenvironment = JOB_*, ONE\n");
    struct process *program =
        await_ready(start("JOB_A=a=1 JOB_EMPTY= ONE='\033[2J' ONE_MORE=secret1 "
                          "MY_JOB_A=secret2 CUDA_VISIBLE_DEVICES=secret3 deaths waits"));
    assert_true(shared_memory_has("JOB_A=a=1"));
    assert_false(shared_memory_has("secret[123]"));
    end_with(program, SIGKILL);
    json_auto_t *expected =
        json_pack("{ss ss ss}", "JOB_A", "a=1", "JOB_EMPTY", "", "ONE", "\\x1b[2J");
    const json_t *stored = environment_of(only_incident());
    if (!json_equal(stored, expected))
        fail_msg("%s", as_text(stored));
    const char *report = shell("afterlog show --all --dir store");
    assert_contains(report, "Environment\n");
    assert_contains(report, "  ONE=\\x1b[2J\n");
    assert_lacks(shell("afterlog show --dir store"), "JOB_A");
}

TEST(a_forked_child_has_its_parents_variables) {
    start_collector();
    run("CUDA_VISIBLE_DEVICES=3 forks child_crashes");
    const json_t *child = incident_at(incidents(), 0);
    assert_member(child, "reason", "crash");
    assert_member(environment_of(child), "CUDA_VISIBLE_DEVICES", "3");
}

TEST(the_collectors_list_narrows_what_a_client_copied_earlier) {
    struct process *program =
        await_ready(start("CUDA_VISIBLE_DEVICES=0 OMP_NUM_THREADS=8 LATE=1 deaths waits segv"));
    assert_true(shared_memory_has("CUDA_VISIBLE_DEVICES=0"));
    start_collector_with("", "[store]\nenvironment = OMP_* LATE\n");
    finish(program);
    const json_t *stored = environment_of(only_incident());
    assert_member(stored, "OMP_NUM_THREADS", "8");
    assert_false(member_is_set(stored, "CUDA_VISIBLE_DEVICES") || member_is_set(stored, "LATE"));
}

static bool copies_a_default_variable(void) {
    struct process *program = await_ready(start("OMP_NUM_THREADS=8 deaths waits"));
    bool copied = shared_memory_has("OMP_NUM_THREADS");
    finish(program);
    settle();
    return copied;
}

TEST(a_missing_info_file_means_the_default_list_and_a_damaged_one_means_none) {
    start_collector_with("", "[store]\nenvironment = none\n");
    assert_false(copies_a_default_variable());
    shell("printf '*' | dd of=collector.sock.info bs=1 seek=%zu conv=notrunc",
          sizeof(struct collector_info) + offsetof(struct environment_list, names));
    assert_false(copies_a_default_variable());
    shell("truncate -s %zu collector.sock.info", sizeof(struct collector_info));
    assert_false(copies_a_default_variable());
    shell("rm collector.sock.info");
    assert_true(copies_a_default_variable());
}

TEST(variables_that_do_not_fit_are_noted) {
    start_collector_with("", "[store]\nenvironment = JOB_*\n");
    run("env JOB_HUGE=%09000d JOB_SMALL=1 $(seq -f JOB_%%g=%0100d 1000) deaths segv", 0, 0);
    const json_t *incident = only_incident();
    assert_member(environment_of(incident), "JOB_SMALL", "1");
    const json_t *notes = json_object_get(incident, "notes");
    assert_contains(as_text(notes), "the variable JOB_HUGE did not fit");
    size_t named = count_in(as_text(notes), "the variable ");
    size_t others = strtoul(json_string_value(json_array_get(notes, named)), NULL, 10);
    assert_int_equal(json_object_size(environment_of(incident)) + named + others, 1002);
}

TEST(a_set_id_program_copies_no_variable) {
    skip_unless_root();
    /* Such a program ignores AFTERLOG_SOCKET, so the default socket's folder is hidden from it. */
    shell("cp $BUILD/programs/deaths-static .; chgrp 61001 deaths-static; chmod g+s deaths-static");
    struct process *program =
        await_ready(start("OMP_NUM_THREADS=8 unshare --mount sh -c "
                          "'mount -t tmpfs tmpfs /run && exec ./deaths-static waits'"));
    skip_unless(strstr(shell("grep Gid /proc/%d/status", program->pid), "61001"),
                "/tmp is mounted nosuid");
    assert_exited(run("grep -qa OMP_NUM_THREADS /dev/shm/afterlog-*"), 1);
}

/* Without Yama the call changes nothing, so the calls themselves are watched. */
static const char spy[] = "#include <stdio.h>\n#include <sys/syscall.h>\n#include <unistd.h>\n"
                          "int prctl(int option, long a, long b, long c, long d) {\n"
                          "    if (option == 0x59616d61) dprintf(2, \"[tracer %ld]\", a);\n"
                          "    return syscall(SYS_prctl, option, a, b, c, d);\n}\n"
                          "long sendmsg(int fd, void *message, int flags) {\n"
                          "    dprintf(2, \"[send]\");\n"
                          "    return syscall(SYS_sendmsg, fd, message, flags);\n}\n";

TEST(a_crash_names_a_restarted_collector_as_its_tracer_first) {
    write_file("spy.c", spy);
    shell("cc -shared -fPIC spy.c -o spy.so");
    start_collector();
    struct process *program = await_ready(start("LD_PRELOAD=./spy.so deaths waits segv"));
    end_with(rig.collector, SIGTERM);
    start_collector();
    assert_contains(finish(program)->err.text,
                    format("[tracer %d][send][send]", rig.collector->pid));
}

TEST(a_crash_names_the_collector_that_its_connection_started) {
    write_file("spy.c", spy);
    shell("cc -shared -fPIC spy.c -o spy.so");
    /* As systemd does it. */
    struct sockaddr_un address;
    socket_address_init(&address, rig.socket);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 1), 0);
    struct process *program = await_ready(start("LD_PRELOAD=./spy.so deaths waits segv"));
    start_collector_with(
        format("bash -c 'LISTEN_FDS=1 LISTEN_PID=$$ exec \"$@\" 3<&%d' bash", listener), "");
    close(listener);
    assert_contains(finish(program)->err.text, format("[tracer %d][send]", rig.collector->pid));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(drop_ins_override_in_byte_order_and_leftovers_are_passed_over),
        RIGGED(a_bad_drop_in_is_named_and_changes_nothing),
        RIGGED(a_hook_that_cannot_be_run_is_pointed_out),
        RIGGED(drop_ins_need_no_main_file_in_etc),
        RIGGED(the_verbs_read_every_nodes_store_without_a_collector),
        RIGGED(only_listed_variables_reach_shared_memory_and_outlast_sigkill),
        RIGGED(a_forked_child_has_its_parents_variables),
        RIGGED(the_collectors_list_narrows_what_a_client_copied_earlier),
        RIGGED(a_missing_info_file_means_the_default_list_and_a_damaged_one_means_none),
        RIGGED(variables_that_do_not_fit_are_noted),
        RIGGED(a_set_id_program_copies_no_variable),
        RIGGED(a_crash_names_a_restarted_collector_as_its_tracer_first),
        RIGGED(a_crash_names_the_collector_that_its_connection_started),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
