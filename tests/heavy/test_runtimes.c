/* The client beside real runtimes that have uses of their own for signals. */
#include <signal.h>

#include "tests/support/rig.h"

#define LIBRARY "$BUILD/lib/libafterlog.so"
#define SOURCES "$SOURCE/tests/programs/runtimes"
#define WITH_CLIENT                                                                          \
    "-D_GNU_SOURCE -pthread -I$SOURCE/libclient/include -L$BUILD/lib -Wl,-rpath,$BUILD/lib " \
    "-lafterlog"

static void assert_runs_on(const char *command, const char *output) {
    const struct process *process = run("%s", command);
    assert_exited(process, 0);
    assert_string_equal(process->out.text, output);
    assert_string_equal(as_text(incidents()), "[]");
}

static void prepare_java(void) {
    skip_unless(has_command("javac"), "no JDK is installed");
    shell("javac -nowarn -d . " SOURCES "/Faults.java 2>&1");
    start_collector();
}

TEST(a_jvm_that_loads_us_runs_on_and_its_crash_is_saved) {
    prepare_java();
    assert_runs_on("java Faults recover " LIBRARY, "caught 30\n");
    assert_died_of(run("java Faults crash " LIBRARY), SIGABRT);
    shell("test -s hs_err_pid*.log");
    const json_t *incident = only_incident();
    assert_member(incident, "reason", "crash");
    assert_contains(as_text(faulting_thread(incident)), "Unsafe_PutLong");
}

TEST(a_jvm_that_starts_after_us_runs_on_and_its_crash_is_saved) {
    prepare_java();
    assert_runs_on("LD_PRELOAD=" LIBRARY " java Faults recover", "caught 30\n");
    assert_runs_on("LD_PRELOAD=" LIBRARY " java -XX:-UseSignalChaining Faults recover",
                   "caught 30\n");
    assert_died_of(run("LD_PRELOAD=" LIBRARY " java Faults crash"), SIGABRT);
    shell("test -s hs_err_pid*.log");
    assert_contains(as_text(faulting_thread(only_incident())), "Unsafe_PutLong");
}

TEST(go_that_starts_after_us_runs_on_and_its_crash_is_saved) {
    skip_unless(has_command("go"), "Go is not installed");
    shell("GOCACHE=$BUILD/go-cache go build -o faults " SOURCES "/faults.go");
    start_collector();
    assert_runs_on("LD_PRELOAD=" LIBRARY " ./faults", "caught 30\n");
    assert_int_not_equal(run("LD_PRELOAD=" LIBRARY " ./faults crash")->status, 0);
    assert_non_null(frame_in(faulting_thread(only_incident()), "crash_in_c"));
}

TEST(go_that_was_there_before_us_runs_on_and_a_crash_is_saved) {
    skip_unless(has_command("go"), "Go is not installed");
    shell("GOCACHE=$BUILD/go-cache go build -buildmode=c-shared -o runtime.so " SOURCES
          "/faults.go; gcc -g " SOURCES "/go_host.c -o host -ldl");
    start_collector();
    assert_runs_on("./host " LIBRARY, "caught 30\ncaught 30\n");
    assert_died_of(run("./host " LIBRARY " crash"), SIGSEGV);
    assert_non_null(frame_in(faulting_thread(only_incident()), "main"));
}

#define PYTHON "python3 -X faulthandler -c \"import ctypes, os, signal, subprocess; "
#define LOAD \
    "ctypes.CDLL('" LIBRARY "').afterlog_log(1, None, None, 0, None, b'from %s', b'Python'); "

TEST(python_keeps_its_handlers_and_its_crash_is_saved) {
    skip_unless(has_command("python3"), "Python is not installed");
    start_collector();
    assert_runs_on(PYTHON "signal.signal(15, lambda *_: print('term')); " LOAD
                          "os.kill(os.getpid(), 15); subprocess.run('false')\"",
                   "term\n");
    const struct process *process = run("%s", PYTHON LOAD "ctypes.string_at(0)\"");
    assert_died_of(process, SIGSEGV);
    assert_contains(process->err.text, "Fatal Python error: Segmentation fault");
    const json_t *incident = only_incident();
    assert_string_equal(message_at(records_of(incident), 0), "from Python");
    assert_contains(as_text(faulting_thread(incident)), "_ctypes");
}

TEST(address_sanitizer_and_we_both_have_our_say) {
    shell("for name in host deaths; do gcc -g -O1 -fsanitize=address "
          "$SOURCE/tests/programs/$name.c -o $name -lm " WITH_CLIENT "; done");
    const struct process *process = run("./host churns_threads");
    assert_exited(process, 1);
    assert_string_equal(process->err.text, "");
    process = run("afterlog run --dir store -- ./deaths segv");
    assert_exited(process, 1);
    assert_contains(process->err.text, "AddressSanitizer: SEGV");
    const json_t *incident = only_incident();
    assert_numbered_records(incident, 1000);
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
}

TEST(valgrind_finds_no_fault_in_logging) {
    skip_unless(has_command("valgrind"), "valgrind is not installed");
    shell("printf '#include <afterlog.h>\\n#include <string.h>\\nint main(int c, char **v) { "
          "static char *s; s = strdup(v[c - 1]); "
          "for (int i = 0; i < 999; i++) AFTERLOG_DEBUG(\"%%%%s\", s); }' | gcc -O2 -x c - -o "
          "program " WITH_CLIENT);
    assert_runs_on("valgrind -q --error-exitcode=9 ./program abc", "");
}

TEST(a_rank_that_crashes_under_mpich_and_ucx_is_saved_with_its_line) {
    skip_unless(has_command("mpicc.mpich"), "MPICH is not installed");
    skip_unless_root(); /* for a network of its own */
    shell("mpicc.mpich -g -O2 " SOURCES "/ranks.c -o ranks " WITH_CLIENT);
    start_collector();
    const char *launch = "unshare --net sh -c 'ip link set lo up; exec mpiexec.mpich -launcher "
                         "fork -n 2 ./ranks $0'";
    assert_runs_on(format("%s ''", launch), "");
    assert_int_not_equal(run("%s crash", launch)->status, 0);
    incidents();
    const json_t *crashes = json_lines(shell("afterlog list --dir store --json reason=crash"));
    assert_int_equal(json_array_size(crashes), 1);
    const json_t *incident = incident_at(crashes, 0);
    assert_number(incident, "rank", 1);
    assert_numbered_records(incident, 1000);
    assert_faulted_at(incident, "write_nowhere", "scenario.h", "segv");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(a_jvm_that_loads_us_runs_on_and_its_crash_is_saved),
        RIGGED(a_jvm_that_starts_after_us_runs_on_and_its_crash_is_saved),
        RIGGED(go_that_starts_after_us_runs_on_and_its_crash_is_saved),
        RIGGED(go_that_was_there_before_us_runs_on_and_a_crash_is_saved),
        RIGGED(python_keeps_its_handlers_and_its_crash_is_saved),
        RIGGED(address_sanitizer_and_we_both_have_our_say),
        RIGGED(valgrind_finds_no_fault_in_logging),
        RIGGED(a_rank_that_crashes_under_mpich_and_ucx_is_saved_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
