/* Stripped programs get their functions and lines after the incident. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "tests/support/jobs.h"
#include "tests/support/staged_job.h"

#define SOURCE                                                                      \
    "static inline __attribute__((always_inline)) void poke(volatile int *at) {\\n" \
    "    *at = 1;\\n"                                                               \
    "}\\n"                                                                          \
    "int main(int argc, char **argv) {\\n"                                          \
    "    poke((int *)argv[argc]);\\n"                                               \
    "    return argc;\\n"                                                           \
    "}\\n"

/* `full` is the unstripped copy. */
static void build(const char *flags) {
    shell("mkdir -p debug; printf '" SOURCE "' >solver.c; "
          "cc -g -O1 -Wl,--build-id %s solver.c -o debug/full; strip -o solver debug/full",
          flags);
}

static void crash(void) {
    start_collector();
    assert_died_of(run("AFTERLOG_JOB=lone AFTERLOG_RANK=0 " PRELOADED "./solver"), SIGSEGV);
    assert_null(frame_in(faulting_thread(only_incident()), "main"));
}

static void assert_has_lines(void) {
    const json_t *thread = faulting_thread(only_incident());
    assert_number(frame_in(thread, "poke"), "line", 2);
    assert_true(member_is_set(frame_in(thread, "poke"), "inlined"));
    assert_number(frame_in(thread, "main"), "line", 5);
}

TEST(an_unstripped_copy_adds_lines_and_inlined_calls_once) {
    build("");
    crash();
    assert_contains(shell("afterlog symbolize --debug-file debug/full"), "in 1 incident\n");
    assert_has_lines();
    assert_contains(shell("afterlog show"), ">     2 |     *at = 1;");
    const char *stacks = shell("cat store/*/*/stacks.json");
    assert_contains(shell("afterlog symbolize --debug-file debug/full"), "0 frames");
    assert_string_equal(shell("cat store/*/*/stacks.json"), stacks);
}

TEST(a_debug_file_serves_a_program_at_a_fixed_address) {
    build("-no-pie");
    crash();
    shell("objcopy --only-keep-debug debug/full solver.dbg; rm -r debug solver");
    shell("afterlog symbolize --debug-file solver.dbg %s", member_text(only_incident(), "id"));
    assert_has_lines();
}

TEST(a_file_of_another_build_changes_nothing) {
    build("");
    crash();
    const char *stacks = shell("cat store/*/*/stacks.json");
    build("-O0");
    const struct process *other = run("afterlog symbolize --debug-file debug/full");
    assert_exited(other, 1);
    assert_contains(other->err.text, "debug/full is of another build");
    assert_refused(run("afterlog symbolize --debug-file solver.c"), 1, "it is no program");
    assert_refused(run("afterlog symbolize --debug-file nowhere"), 1, "No such file");
    assert_string_equal(shell("cat store/*/*/stacks.json"), stacks);
}

TEST(every_rank_of_the_job_gets_its_lines) {
    shell("mkdir bin; strip -o bin/deaths $BUILD/programs/deaths-static");
    const char *path = format("%s", getenv("PATH"));
    setenv("PATH", format("%s/bin:%s", rig.folder, path), true);
    stage_job("77", "deaths waits segv");
    setenv("PATH", path, true);
    assert_null(frame_in(group_of(verdict_of("77"), 0), "main"));
    assert_contains(shell("afterlog symbolize -f $BUILD/programs/deaths-static"), "in 4 incidents");
    const json_t *verdict = verdict_of("77");
    assert_true(member_is_set(json_object_get(verdict, "suspect"), "line"));
    assert_ptr_equal(group_of(verdict, 0), group_of(verdict, 3));
    assert_true(member_is_set(frame_in(group_of(verdict, 0), "main"), "line"));
}

static int bind_loopback(int *port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    *port = ntohs(address.sin_port);
    return fd;
}

TEST(show_job_and_symbolize_ask_debuginfod) {
    skip_unless(has_command("debuginfod") && has_command("ip"),
                "debuginfod or ip is not installed");
    skip_unless_root();
    build("");
    crash();
    /* It listens on every address, so it gets a network of its own. */
    struct process *server = start(
        "unshare --net sh -c 'ip link set lo up; exec debuginfod -v -p 8002 -d :memory: -F debug'");
    await_text(server, &server->err, "started http server");
    const char *asking =
        format("nsenter --net --target %d env no_proxy='*' DEBUGINFOD_CACHE_PATH=$PWD/cache "
               "DEBUGINFOD_URLS=http://127.0.0.1:8002",
               server->pid);
    shell(
        "until rm -rf cache; %s afterlog show | grep 'in poke at .*solver.c:2'; do sleep 0.1; done",
        asking);
    assert_contains(shell("%s afterlog job", asking), "crashed by SIGSEGV in poke (solver.c:2)");
    assert_null(frame_in(faulting_thread(only_incident()), "main"));
    shell("%s afterlog symbolize", asking);
    assert_has_lines();
    end_with(server, SIGKILL);
}

TEST(no_collector_asks_a_server_and_a_dead_one_costs_show_nothing) {
    int port;
    auto_close int server = bind_loopback(&port);
    const char *asking = format("no_proxy='*' DEBUGINFOD_URLS=http://127.0.0.1:%d", port);
    build("");
    assert_int_equal(listen(server, 8), 0);
    assert_contains(run("%s afterlog run --dir own -- ./solver", asking)->err.text, "SIGSEGV");
    assert_true(accept4(server, NULL, NULL, SOCK_CLOEXEC) < 0);
    shutdown(server, SHUT_RDWR);
    const struct process *show = run("%s afterlog show --dir own", asking);
    assert_exited(show, 0);
    assert_contains(show->out.text, "solver+0x");
    assert_int_equal(count_in(show->err.text, "\n"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(an_unstripped_copy_adds_lines_and_inlined_calls_once),
        RIGGED(a_debug_file_serves_a_program_at_a_fixed_address),
        RIGGED(a_file_of_another_build_changes_nothing),
        RIGGED(every_rank_of_the_job_gets_its_lines),
        RIGGED(show_job_and_symbolize_ask_debuginfod),
        RIGGED(no_collector_asks_a_server_and_a_dead_one_costs_show_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
