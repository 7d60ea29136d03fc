/* Real programs, unmodified, do under `afterlog run` what they do without it. */
#include <signal.h>

#include "tests/support/rig.h"

#define SOURCES "$SOURCE/tests/programs/runtimes"
#define RUN "afterlog run --dir store -- "

static void write_script(const char *name, const char *text) {
    FILE *file = fopen(name, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

/* `expected` is a part of the output, which shows that the command did its work. */
static void assert_same_under_run(const char *command, const char *expected) {
    const struct process *alone = run("%s", command);
    const struct process *watched = run(RUN "%s", command);
    assert_exited(alone, 0);
    assert_contains(alone->out.text, expected);
    assert_exited(watched, 0);
    assert_string_equal(watched->out.text, alone->out.text);
    assert_string_equal(watched->err.text, alone->err.text);
    assert_string_equal(as_text(incidents()), "[]");
}

TEST(a_shell_pipeline) {
    write_script("pipeline", "seq 200000 | sort -r | sed 's/1/x/' | awk '{ print $1 % 7 }' |\n"
                             "    sort | uniq -c | tee counts | tail -n 3\n"
                             "yes | head -n 2; echo \"${PIPESTATUS[@]}\"\n"
                             "seq 50000 | gzip | zcat | cksum\n"
                             "grep -q absent counts || ls absent || (exit 5) || echo status $?\n"
                             "sleep 60 & kill $!; wait $!; echo ended $?\n"
                             "timeout 0.1 sleep 60; echo timed out $?\n"
                             "printf 'bytes \\0 \\377 \\r and no newline' | od -c\n");
    assert_same_under_run("bash pipeline", "141 0\n");
}

TEST(a_parallel_make) {
    write_script("Makefile", "all: a.o b.o c.o main.o\n"
                             "\t-test -e absent\n"
                             "\t-echo 'int broken(' | $(CC) -c -x c - -o /dev/null\n"
                             "\t$(CC) $^ -o program && ./program\n"
                             "\t$(MAKE) -s clean\n"
                             "main.o:\n"
                             "\t@echo 'int puts(); int main() { puts(\"built\"); }' |"
                             " $(CC) -w -c -x c - -o $@\n"
                             "%.o:\n"
                             "\t@echo 'int $*;' | $(CC) -pipe -c -x c - -o $@\n"
                             "clean:\n"
                             "\trm *.o program\n");
    assert_same_under_run("make -j4", "\nbuilt\n");

    const struct process *alone = run("make -j4 absent");
    const struct process *watched = run(RUN "make -j4 absent");
    assert_exited(alone, 2);
    assert_exited(watched, 2);
    assert_contains(watched->err.text, alone->err.text);
    /* The linker fails, and the compiler and make pass that up. */
    assert_contains(shell("afterlog show --dir store"), "undefined reference to `main'");
}

TEST(python_with_multiprocessing_and_subprocess) {
    skip_unless(has_command("python3"), "Python is not installed");
    assert_same_under_run("python3 -B " SOURCES "/workers.py", "-15\n-9\n-2\ntimed out\n");
}

TEST(a_jvm_runs_the_same_and_its_crash_still_writes_hs_err) {
    skip_unless(has_command("javac"), "no JDK is installed");
    shell(RUN "javac -nowarn -d . " SOURCES "/Faults.java 2>&1");
    /* -Xcheck:jni makes the JVM complain of a handler that is not the one it set. */
    assert_same_under_run("java -Xcheck:jni Faults recover", "caught 30\n");

    const struct process *process = run(RUN "java Faults crash");
    assert_died_of(process, SIGABRT);
    assert_contains(process->out.text, "A fatal error has been detected by the Java Runtime");
    assert_contains(shell("cat hs_err_pid*.log"), "\nEND.");
    const json_t *incident = only_incident();
    assert_member(incident, "reason", "crash");
    assert_contains(as_text(faulting_thread(incident)), "Unsafe_PutLong");
}

static void build_with_go(const char *settings, const char *name) {
    skip_unless(has_command("go"), "Go is not installed");
    shell("GOCACHE=$BUILD/go-cache %s go build -o %s " SOURCES "/%s.go", settings, name, name);
}

TEST(a_static_go_binary_runs_the_same_after_one_notice) {
    build_with_go("CGO_ENABLED=0", "pure");
    const struct process *process = run(RUN "./pure 0");
    assert_exited(process, 0);
    assert_string_equal(process->out.text, "from a child\n");
    assert_contains(process->err.text, "static");
    assert_string_equal(strchr(process->err.text, '\n') + 1, "exit status 2\n");
    assert_string_equal(as_text(incidents()), "[]");
    assert_exited(run(RUN "./pure 7"), 7);
}

TEST(a_go_binary_with_c_in_it) {
    build_with_go("CGO_ENABLED=1", "faults");
    assert_same_under_run("./faults", "caught 30\n");

    const struct process *alone = run("./faults crash");
    const struct process *watched = run(RUN "./faults crash");
    assert_status(watched, alone->status);
    assert_contains(watched->err.text, "main._Cfunc_crash_in_c()");
    /* Go's handler returns into a panic, so that all we see is the exit. */
    assert_number(only_incident(), "exit_code", 2);
}

static void type_after(struct process *terminal, const char *prompt, const char *keys) {
    await_text(terminal, &terminal->out, prompt);
    assert_int_equal(write(terminal->input, keys, strlen(keys)), strlen(keys));
}

/* Each prompt has a number, and each key waits for what it answers. */
static const char *session_under(const char *wrapper) {
    write_script("rc", "PS1='<$((++n))> '\n");
    struct process *terminal = start(
        "TERM=dumb SHELL=/bin/sh script -qec 'exec %s bash --rcfile rc -i' /dev/null", wrapper);
    type_after(terminal, "<1> ", "test -t 0 -a -t 1 -a -t 2 && echo termin''al\n");
    type_after(terminal, "<2> ", "sh -c 'echo reading; exec tr a-z A-Z'\n");
    type_after(terminal, "reading\r\n", "first\n");
    type_after(terminal, "FIRST\r\n", "\032");
    type_after(terminal, "<3> ", "fg\n");
    type_after(terminal, "fg\r\nsh -c 'echo reading; exec tr a-z A-Z'\r\n", "second\n");
    type_after(terminal, "SECOND\r\n", "\003");
    type_after(terminal, "<4> ", "echo status $?\n");
    type_after(terminal, "<5> ", "exit 0\n");
    await_text(terminal, &terminal->out, "exit 0\r\n");
    assert_exited(finish(terminal), 0);
    return terminal->out.text;
}

TEST(an_interactive_shell_with_job_control) {
    const char *alone = session_under("");
    assert_contains(alone, "terminal");
    assert_contains(alone, "Stopped");
    assert_contains(alone, "status 130");
    assert_string_equal(session_under(RUN), alone);
    assert_string_equal(as_text(incidents()), "[]");
}

TEST(a_program_built_with_address_sanitizer) {
    write_script("overflow.c", "#include <stdio.h>\n#include <stdlib.h>\n"
                               "int main(int argc, char **argv) {\n"
                               "    char *volatile bytes = calloc(2, 1);\n"
                               "    printf(\"read %d\\n\", bytes[argc]);\n"
                               "    free(bytes);\n"
                               "}\n");
    shell("gcc -g -fsanitize=address overflow.c -o overflow");
    assert_same_under_run("./overflow", "read 0\n");
    assert_same_under_run("sh -c './overflow; true'", "read 0\n");

    const struct process *process = run(RUN "./overflow too-far");
    assert_exited(process, 1);
    assert_contains(process->err.text, "AddressSanitizer: heap-buffer-overflow");
    assert_member(only_incident(), "reason", "exit");
}

TEST(a_program_with_its_own_address_sanitizer_options) {
    shell("echo 'const char *__asan_default_options(void) { return \"detect_leaks=0\"; } int "
          "puts(const char *); "
          "int main(void) { puts(\"ran\"); }' | gcc -fsanitize=address -x c - -o own");
    assert_same_under_run("./own", "ran\n");
}

TEST(a_command_that_uses_musl_runs_without_the_preload_library) {
    skip_unless(has_command("musl-gcc"), "musl is not installed");
    shell("echo 'int puts(const char *); int main(void) { puts(\"ran\"); }' | musl-gcc -x c - -o "
          "other");
    const struct process *process = run(RUN "./other");
    assert_exited(process, 0);
    assert_string_equal(process->out.text, "ran\n");
    assert_contains(process->err.text, "another C library");
}

TEST(a_program_that_crashes_under_valgrind) {
    skip_unless(has_command("valgrind"), "valgrind is not installed");
    shell("echo 'int main(void) { return *(volatile int *)0; }' | gcc -g -x c - -o crash");
    const struct process *process = run(RUN "valgrind -q ./crash");
    assert_died_of(process, SIGSEGV);
    assert_contains(process->err.text, "Invalid read of size 4");
    assert_lacks(process->err.text, "INTERNAL ERROR");
    assert_non_null(frame_in(faulting_thread(only_incident()), "main"));
}

static struct process *run_job(const char *wrapper, const char *ending) {
    return run("unshare --net sh -c 'ip link set lo up; "
               "exec %s mpiexec.mpich -launcher fork -n 4 ./ranks %s'",
               wrapper, ending);
}

static void prepare_job(void) {
    skip_unless(has_command("mpicc.mpich"), "MPICH is not installed");
    skip_unless_root(); /* for a network of its own */
    shell("mpicc.mpich -g -O2 " SOURCES "/plain_ranks.c -o ranks");
}

/* The launcher ends the other ranks, and then fails itself. */
static const json_t *failure_of_rank_2(const char *reason) {
    const json_t *found = NULL, *list = incidents(), *entry;
    size_t index;
    json_array_foreach (list, index, entry) {
        bool is_rank = json_is_integer(json_object_get(entry, "rank"));
        if (!is_rank || strcmp(member_text(entry, "reason"), reason) != 0)
            continue;
        assert_null(found);
        assert_number(entry, "rank", 2);
        found = incident_at(list, index);
    }
    if (!found)
        fail_msg("no %s of a rank in %s", reason, as_text(list));
    assert_string_equal(message_at(records_of(found), 0), "rank 2 is up");
    return found;
}

TEST(an_mpi_job_that_is_healthy_or_has_a_segfault) {
    prepare_job();
    const struct process *process = run_job(RUN, "healthy");
    assert_exited(process, 0);
    assert_int_equal(count_in(process->out.text, " is up\n"), 4);
    assert_string_equal(process->err.text, "");
    assert_string_equal(as_text(incidents()), "[]");

    /* Its status depends on which rank the launcher reaps first, also without us. */
    assert_int_not_equal(run_job(RUN, "segv")->status, 0);
    const json_t *frame = frame_in(faulting_thread(failure_of_rank_2("crash")), "main");
    assert_number(frame, "line", marked_line("runtimes/plain_ranks.c", "segv"));
}

TEST(an_mpi_job_in_which_a_rank_exits) {
    prepare_job();
    assert_int_not_equal(run_job(RUN, "exit")->status, 0);
    assert_number(failure_of_rank_2("exit"), "exit_code", 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_shell_pipeline),
        RIGGED(a_parallel_make),
        RIGGED(python_with_multiprocessing_and_subprocess),
        RIGGED(a_jvm_runs_the_same_and_its_crash_still_writes_hs_err),
        RIGGED(a_static_go_binary_runs_the_same_after_one_notice),
        RIGGED(a_go_binary_with_c_in_it),
        RIGGED(an_interactive_shell_with_job_control),
        RIGGED(a_program_built_with_address_sanitizer),
        RIGGED(a_program_with_its_own_address_sanitizer_options),
        RIGGED(a_command_that_uses_musl_runs_without_the_preload_library),
        RIGGED(a_program_that_crashes_under_valgrind),
        RIGGED(an_mpi_job_that_is_healthy_or_has_a_segfault),
        RIGGED(an_mpi_job_in_which_a_rank_exits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
