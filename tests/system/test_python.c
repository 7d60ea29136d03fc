/* Real Python programs under the preload library. $TEST_PYTHON names another interpreter. */
#include <signal.h>

#include "shm/python/python_lines.h"
#include "tests/support/rig.h"

#define SOURCES "$SOURCE/tests/programs/python"
#define SCENE "$TEST_PYTHON -B " SOURCES "/scenes.py "
#define EXITS "$TEST_PYTHON -B " SOURCES "/exits.py "
#define PACKAGE "PYTHONPATH=$SOURCE/libclient/adapters/python "

static void prepare(void) {
    skip_unless(has_command("$TEST_PYTHON"), "Python is not installed");
    shell("gcc -g -shared -fPIC " SOURCES "/faults.c -o faults.so");
    start_collector();
}

static void assert_at(const json_t *frame, const char *mark) {
    assert_non_null(frame);
    assert_string_equal(path_base(member_text(frame, "file")), "scenes.py");
    assert_number(frame, "line", marked_line("python/scenes.py", mark));
}

/* Those of the test programs' functions, innermost first. */
static const char *own_functions(const json_t *thread) {
    const char *names = "";
    size_t index;
    const json_t *frame;
    json_array_foreach (json_object_get(thread, "frames"), index, frame) {
        if (strstr(member_text(frame, "file"), "tests/programs/python/"))
            names = format("%s%s ", names, member_text(frame, "function"));
    }
    return names;
}

static const json_t *record_with(const json_t *records, const char *message) {
    size_t index;
    const json_t *record;
    json_array_foreach (records, index, record) {
        if (strcmp(member_text(record, "message"), message) == 0)
            return record;
    }
    fail_msg("no record \"%s\" in %.3000s", message, as_text(records));
    return NULL;
}

static void assert_shows_segfault(const json_t *incident) {
    assert_member(incident, "signal", "SIGSEGV");
    const json_t *thread = faulting_thread(incident);
    assert_number(frame_in(thread, "write_nowhere"), "line",
                  marked_line("python/faults.c", "native"));
    assert_at(frame_in(thread, "fault"), "fault");
    assert_at(frame_in(thread, "segfault"), "caller");
    assert_null(frame_in(thread, "wärter"));
    assert_at(frame_in_any_thread(incident, "wärter"), "waiter");
}

static void assert_shows_exception(const json_t *incident) {
    assert_member(incident, "reason", "crash");
    assert_member(incident, "message", "ValueError: no good");
    assert_number(incident, "exit_code", 1);
    const json_t *innermost =
        json_array_get(json_object_get(faulting_thread(incident), "frames"), 0);
    assert_member(innermost, "function", "fail");
    assert_at(innermost, "raise");
}

TEST(a_segfault_shows_the_python_frames_of_every_thread) {
    prepare();
    assert_died_of(run(PRELOADED SCENE "segfault released"), SIGSEGV);
    assert_shows_segfault(only_incident());
    /* With another allocator, and without site. */
    assert_died_of(run(PRELOADED "$TEST_PYTHON -BIS -X dev " SOURCES "/scenes.py segfault held"),
                   SIGSEGV);
    assert_shows_segfault(newest_incident(2));
}

TEST(the_report_leads_with_the_scripts_line) {
    prepare();
    const struct process *process = run("afterlog run --dir store -- " SCENE "through_library");
    assert_died_of(process, SIGSEGV);
    assert_contains(process->err.text, "  in fault at ");
    assert_contains(process->err.text, "write_nowhere()  # line: fault");
    assert_contains(process->err.text, "frames in libraries");
    assert_contains(process->err.text, " through_library ");
    assert_lacks(process->err.text, "_PyEval");
    assert_contains(shell("afterlog show --dir store --all"), "_PyEval");
}

TEST(python_and_native_frames_keep_their_order) {
    prepare();
    assert_died_of(run(PRELOADED SCENE "through_c"), SIGSEGV);
    assert_string_equal(own_functions(faulting_thread(only_incident())),
                        "write_nowhere fault call_back through_c <module> ");
}

TEST(a_deep_stack_keeps_both_ends) {
    prepare();
    assert_died_of(run(PRELOADED SCENE "deep"), SIGSEGV);
    const json_t *thread = faulting_thread(only_incident());
    assert_at(frame_in(thread, "fault"), "fault");
    assert_non_null(frame_in(thread, "deep"));
    json_int_t depth = 0;
    size_t index;
    const json_t *frame;
    json_array_foreach (json_object_get(thread, "frames"), index, frame) {
        if (strcmp(member_text(frame, "function"), "descend") == 0)
            depth += 1 + member_integer(frame, "omitted_before");
    }
    assert_int_equal(depth, 2001);
}

static bool read_here(void *context, uint64_t address, void *out, size_t size) {
    (void)context;
    return memcpy(out, (const void *)address, size);
}

TEST(every_instruction_has_the_line_that_python_gives_it) {
    prepare();
    char *rest = format("%s", shell(SCENE "list_line_tables"));
    size_t count = 0;
    for (char *next; *(next = strsep(&rest, "\n"));) {
        struct python_lines lines = {.read = read_here};
        lines.minor = (uint32_t)strtol(next, &next, 10);
        lines.first_line = (int32_t)strtol(next, &next, 10);
        lines.size = (uint64_t)strtol(next, &next, 10);
        auto_free uint8_t *table = xmalloc(lines.size);
        for (size_t i = 0; i < lines.size; i++)
            table[i] = (uint8_t)strtol(next, &next, 10);
        lines.address = (uintptr_t)table;
        for (; *next; count++) {
            long offset = strtol(next, &next, 10);
            assert_int_equal(python_line_at(&lines, offset), strtol(next, &next, 10));
        }
    }
    assert_true(count > 1000);
}

TEST(a_crash_with_no_collector_keeps_its_python_frames) {
    prepare();
    end_with(rig.collector, SIGTERM);
    assert_died_of(run(PRELOADED SCENE "in_wide_file 🐍€.py"), SIGSEGV);
    start_collector();
    const json_t *frame = frame_in(faulting_thread(only_incident()), "<module>");
    assert_member(frame, "file", "🐍€.py");
    assert_number(frame, "line", 1000);
}

TEST(faulthandler_still_has_its_say) {
    prepare();
    const struct process *process = run(PRELOADED SCENE "with_faulthandler");
    assert_died_of(process, SIGSEGV);
    assert_int_equal(count_in(process->err.text, "Fatal Python error: Segmentation fault"), 1);
    const json_t *incident = only_incident();
    assert_shows_segfault(incident);
    /* It raises the signal again from inside its handler, which must not replace the fault. */
    assert_member(json_object_get(incident, "fault"), "code", "SEGV_MAPERR");
}

TEST(a_dump_of_a_process_that_hangs_with_the_gil_does_not_disturb_it) {
    prepare();
    struct process *process = await_ready(start(PRELOADED SCENE "hang held"));
    shell("afterlog dump %d", process->pid);
    const json_t *incident = only_incident();
    assert_at(frame_in_any_thread(incident, "hang"), "hang");
    assert_at(frame_in_any_thread(incident, "wärter"), "waiter");
    assert_non_null(frame_in_any_thread(incident, "wait_for_input"));
    assert_exited(finish(process), 0);
    assert_contains(process->out.text, "waited 1\n");
}

TEST(a_dump_shows_where_each_coroutine_waits) {
    prepare();
    shell("afterlog dump %d", await_waiting(start(PRELOADED SCENE "deadlock_tasks"))->pid);
    const json_t *awaits = json_object_get(only_incident(), "awaits");
    assert_at(json_array_get(awaits, 0), "second");
    assert_number(json_array_get(awaits, 0), "count", 2);
    assert_at(json_array_get(awaits, 1), "gather");
    assert_member(json_array_get(awaits, 2), "function", "acquire");
    assert_int_equal(json_array_size(awaits), 3);
    assert_contains(shell("afterlog show --dir store"),
                    "Coroutines that wait\n  2 in take  scenes.py:");
}

TEST(a_libpython_that_was_loaded_late_has_its_frames) {
    prepare();
    const char *library =
        shell("$TEST_PYTHON -c 'from sysconfig import get_config_var as v; "
              "print(v(\"LIBDIR\") + \"/libpython\" + v(\"LDVERSION\"), end=\".so.1.0\")'");
    skip_unless(access(library, R_OK) == 0, "this Python has no shared library");
    shell("gcc " SOURCES "/loads_late.c -o loads_late");
    assert_died_of(
        run("PYTHON_EXECUTABLE=$($TEST_PYTHON -c 'import sys; print(sys.executable)') " PRELOADED
            "./loads_late %s -B " SOURCES "/scenes.py segfault released",
            library),
        SIGSEGV);
    assert_shows_segfault(only_incident());
}

TEST(an_uncaught_exception_is_one_incident_with_its_traceback) {
    prepare();
    const struct process *process = run("afterlog run -- " SCENE "with_own_hook");
    assert_exited(process, 1);
    assert_string_equal(process->out.text, "hook ValueError\n");
    assert_contains(process->err.text, "\nUncaught exception: ValueError: no good\n  in fail at ");
    const json_t *incident = only_incident();
    assert_shows_exception(incident);
    assert_string_equal(own_functions(faulting_thread(incident)), "fail with_own_hook <module> ");
    assert_at(record_with(records_of(incident), "cause: KeyError: 'key'"), "cause");
    assert_at(record_with(records_of(incident), "second line"), "raise");
}

TEST(awkward_exceptions_are_saved_too) {
    prepare();
    assert_exited(run(PRELOADED SCENE "recurse"), 1);
    assert_contains(member_text(only_incident(), "message"), "RecursionError: maximum");
    assert_exited(run(PRELOADED SCENE "unprintable"), 1);
    assert_member(newest_incident(2), "message", "unprintable.<locals>.Odd");
    shell("printf '\\n\\n1 +' >broken.py");
    assert_exited(run(PRELOADED "$TEST_PYTHON broken.py"), 1);
    assert_number(frame_in(faulting_thread(newest_incident(3)), "<module>"), "line", 3);
}

TEST(an_exception_that_is_no_failure_is_no_incident) {
    prepare();
    assert_exited(run(PRELOADED SCENE "throw 'SystemExit(4)'"), 4);
    assert_died_of(run(PRELOADED SCENE "throw KeyboardInterrupt"), SIGINT);
    assert_exited(run(PRELOADED SCENE "throw BrokenPipeError"), 1);
    assert_exited(run(PRELOADED SCENE "catch_and_print"), 0);
    assert_contains(shell("echo 1/0 | " PRELOADED "$TEST_PYTHON -i 2>&1"), "ZeroDivisionError");
    assert_string_equal(as_text(incidents()), "[]");
}

TEST(a_childs_uncaught_exception_is_its_incident) {
    prepare();
    static const char *const scenes[] = {"fail_in_child fork", "fail_in_child spawn",
                                         "fail_in_helper"};
    for (size_t i = 0; i < ARRAY_SIZE(scenes); i++) {
        const struct process *process = run("afterlog run -- " SCENE "%s", scenes[i]);
        assert_exited(process, 0);
        assert_shows_exception(newest_incident(i + 1));
    }
}

TEST(a_threads_uncaught_exception_is_an_error_marker) {
    prepare();
    const struct process *process = run(PRELOADED SCENE "fail_in_thread");
    assert_exited(process, 0);
    assert_contains(process->err.text, "Exception in thread loader");
    const json_t *incident = only_incident();
    assert_member(incident, "reason", "error");
    assert_member(incident, "message", "uncaught in thread loader: ValueError: no good");
    assert_at(frame_in(faulting_thread(incident), "fail"), "raise");
}

static const json_t *assert_began_at(const json_t *incident, const char *mark) {
    const json_t *begun = json_object_get(incident, "begun");
    assert_non_null(begun);
    assert_number(json_object_get(begun, "place"), "line", marked_line("python/exits.py", mark));
    return begun;
}

static void assert_exited_at(const json_t *incident, const char *mark, int code,
                             const char *message) {
    const json_t *begun = assert_began_at(incident, mark);
    assert_member(incident, "reason", "exit");
    assert_number(incident, "exit_code", code);
    assert_number(begun, "exit_code", code);
    assert_member(incident, "message", message);
    assert_member(begun, "message", message);
    assert_true(json_equal(json_object_get(incident, "place"), json_object_get(begun, "place")));
    assert_number(frame_in(faulting_thread(incident), "leave"), "line",
                  marked_line("python/exits.py", mark));
    assert_null(frame_in(faulting_thread(incident), "exit"));
}

TEST(an_exit_has_the_line_stack_and_message_of_its_raise) {
    static const struct {
        const char *scene;
        const char *mark;
        int code;
        const char *message;
    } cases[] = {
        {"leave", "exit", 3, ""},
        {"leave raise", "raise", 3, ""},
        {"leave subclass", "subclass", 3, ""},
        {"leave builtin", "builtin", 3, ""},
        {"leave os", "os", 3, ""},
        {"leave text", "text", 1, "no input"},
        {"while_handling", "exit", 3, "ValueError: bad batch"},
        {"passed_on", "exit", 3, ""},
        {"after_catching", "exit", 3, ""},
    };
    prepare();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_exited(run("afterlog run -- " EXITS "%s", cases[i].scene), cases[i].code);
        assert_exited_at(newest_incident(i + 1), cases[i].mark, cases[i].code, cases[i].message);
    }
}

TEST(the_exit_of_a_multiprocessing_child_has_its_own_line) {
    prepare();
    static const char *const methods[] = {"fork", "spawn"};
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
        assert_exited(run("afterlog run -- " EXITS "in_child %s", methods[i]), 3);
        assert_exited_at(incident_at(incidents(), 2 * i), "exit", 3, "");
    }
}

TEST(with_the_package_alone_os_exit_has_its_stack) {
    prepare();
    assert_exited(run(PACKAGE "$TEST_PYTHON -Bc 'import afterlog, runpy; runpy.run_path(\"'" SOURCES
                              "'/exits.py\")[\"leave\"](\"os\")'"),
                  3);
    assert_exited_at(only_incident(), "os", 3, "");
}

TEST(a_process_that_is_shutting_down_has_begun_to_fail_and_keeps_its_stack) {
    prepare();
    static const char *const scenes[] = {"slow_finally", "slow_atexit"};
    for (size_t i = 0; i < ARRAY_SIZE(scenes); i++) {
        struct process *process = await_ready(start(PRELOADED EXITS "%s", scenes[i]));
        shell("afterlog dump %d", process->pid);
        const json_t *dump = newest_incident(2 * i + 1);
        assert_number(assert_began_at(dump, "exit"), "exit_code", 3);
        assert_non_null(frame_in_any_thread(dump, "wait"));
        end_with(process, SIGKILL);
        assert_began_at(newest_incident(2 * i + 2), "exit");
    }
}

TEST(an_exit_that_the_program_goes_on_from_begins_nothing) {
    prepare();
    static const char *const scenes[] = {"going_on ''", "going_on keep", "in_thread"};
    for (size_t i = 0; i < ARRAY_SIZE(scenes); i++) {
        struct process *process = await_ready(start(PRELOADED EXITS "%s", scenes[i]));
        shell("afterlog dump %d", process->pid);
        assert_exited(finish(process), 0);
        assert_null(json_object_get(newest_incident(i + 1), "begun"));
    }
    end_with(await_ready(start(PRELOADED EXITS "going_on ''")), SIGKILL);
    assert_null(json_object_get(newest_incident(ARRAY_SIZE(scenes) + 1), "begun"));
}

TEST(an_exit_has_the_sigterm_that_came_before_it) {
    prepare();
    static const char *const scenes[] = {"on_sigterm at_once", "on_sigterm later",
                                         "sigterm_while_leaving"};
    for (size_t i = 0; i < ARRAY_SIZE(scenes); i++) {
        assert_exited(run("afterlog run -- " EXITS "%s", scenes[i]), 3);
        const json_t *incident = newest_incident(i + 1);
        assert_exited_at(incident, "exit", 3, "");
        assert_member(json_object_get(incident, "earlier_signal"), "signal",
                      i < 2 ? "SIGTERM" : "");
    }
}

TEST(odd_exits_end_as_they_do_alone) {
    prepare();
    static const char *const calls[] = {
        "sys.exit(())",    "sys.exit((4,))",     "sys.exit(1, 2)",         "sys.exit(1 << 70)",
        "os._exit(\"x\")", "os._exit(status=5)", "sys.exit(SystemExit(6))"};
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        const struct process *alone = run("$TEST_PYTHON -c 'import os, sys; %s'", calls[i]);
        const struct process *ours =
            run(PRELOADED "$TEST_PYTHON -c 'import os, sys; %s'", calls[i]);
        assert_status(ours, alone->status);
        assert_string_equal(ours->err.text, alone->err.text);
    }
}

TEST(a_forked_child_that_never_printed_can_be_dumped_and_its_kill_is_saved) {
    prepare();
    struct process *parent = await_ready(start(PRELOADED SCENE "idle_child"));
    pid_t child = (pid_t)strtol(parent->out.text, NULL, 10);
    assert_true(child > 1);
    const struct process *dump = run("afterlog dump %d", child);
    kill(child, SIGKILL);
    assert_exited(dump, 0);
    assert_exited(finish(parent), 0);
    assert_member(newest_incident(2), "reason", "killed");
    assert_at(frame_in_any_thread(incident_at(incidents(), 0), "idle_child"), "idle");
}

TEST(a_run_reports_the_killed_worker_and_not_its_parents_exception) {
    prepare();
    const struct process *process = run("afterlog run -- " SCENE "lose_worker");
    assert_exited(process, 1);
    assert_contains(process->err.text, "\nKilled by SIGKILL");
    assert_int_equal(json_array_size(incidents()), 2);
}

TEST(lines_in_pythons_own_buffer_are_recorded_once) {
    prepare();
    skip_unless(has_command("zstdcat"), "zstd is not installed");
    static const char *const endings[] = {"kill", "exit"};
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        run("env -u PYTHONUNBUFFERED " SCENE "print_and_die %s >plain", endings[i]);
        run("env -u PYTHONUNBUFFERED AFTERLOG_RING_SIZE=2M afterlog run -- " SCENE
            "print_and_die %s >recorded",
            endings[i]);
        shell("cmp plain recorded");
        assert_int_equal(run("grep -q last plain")->status == 0, i == 1);
        shell("zstdcat store/*/%s/log.tsv.zst | cut -f 8 >messages; "
              "{ seq -f 'line %%g' 0 19999; printf 'bytes\\nlast\\n%s'; } | cmp - messages",
              member_text(newest_incident(i + 1), "id"), i ? "raw\\n" : "");
    }
}

TEST(the_program_sees_nothing_of_us) {
    prepare();
    const char *plain = shell(SCENE "look_around 2>&1");
    assert_string_equal(shell(PRELOADED SCENE "look_around 2>&1"), plain);
    assert_string_equal(shell(PRELOADED "$TEST_PYTHON -X dev -c 'print(1)' 2>&1"), "1\n");
    const char *modules = "$TEST_PYTHON -IS -c 'import sys; print(list(sys.modules))'";
    assert_string_equal(shell(PRELOADED "%s", modules), shell("%s", modules));
}

TEST(an_embedded_interpreter_is_followed_each_time_that_it_starts) {
    prepare();
    const char *library = shell("$TEST_PYTHON -c \"import sysconfig as s; v = s.get_config_var; "
                                "print(v('LIBDIR'), '/libpython', v('LDVERSION'), '.so.1.0', "
                                "sep='', end='')\"");
    skip_unless(access(library, R_OK) == 0, "this Python has no shared library");
    shell("gcc -g " SOURCES "/embeds.c %s -Wl,-rpath,$(dirname %s) -o embeds", library, library);
    assert_died_of(run("PYTHONHOME=${TEST_PYTHON%%/bin/*} " PRELOADED
                       "./embeds 1/0 'import ctypes\n"
                       "def inside(): ctypes.string_at(0)\ninside()'"),
                   SIGSEGV);
    assert_number(frame_in(faulting_thread(newest_incident(2)), "inside"), "line", 2);
    const json_t *first = incident_at(incidents(), 0);
    assert_member(first, "reason", "error");
    assert_contains(member_text(first, "message"), "uncaught ZeroDivisionError");
}

static void assert_package_works(const char *command) {
    const struct process *process = run("%s use_package", command);
    assert_exited(process, 1);
    assert_string_equal(process->out.text, "refused\nTrue\n");
    assert_lacks(process->err.text, "left");
    assert_shows_exception(newest_incident(3));
    const json_t *error = incident_at(incidents(), 0);
    assert_member(error, "message", "skipping a batch");
    assert_string_equal(as_text(json_object_get(error, "annotations")), "{\"step\": \"7\"}");
    assert_at(frame_in(faulting_thread(error), "use_package"), "error");
    assert_at(record_with(records_of(error), "ValueError: no good"), "error");
    const json_t *warning = record_with(records_of(error), "5% left");
    assert_at(warning, "warning");
    assert_member(warning, "level", "warn");
    assert_member(warning, "component", "train.data");
    assert_member(warning, "function", "use_package");
    const json_t *dump = incident_at(incidents(), 1);
    assert_member(dump, "message", "curious");
    assert_at(frame_in(faulting_thread(dump), "use_package"), "dump");
}

TEST(the_package_uses_the_preloaded_instance) {
    prepare();
    assert_package_works(PRELOADED PACKAGE "AFTERLOG_LIBRARY=/nowhere " SCENE);
}

TEST(the_package_installs_offline_and_finds_the_library_beside_the_command) {
    prepare();
    skip_unless(run("$TEST_PYTHON -c 'import setuptools, wheel, pip'")->status == 0,
                "pip, setuptools or wheel is not installed");
    shell("cp -r $SOURCE/libclient/adapters/python package && "
          "$TEST_PYTHON -m venv --without-pip --system-site-packages venv && "
          "venv/bin/python -m pip install -q --no-index --no-build-isolation ./package 2>&1 && "
          "test -e venv/lib/python3.*[0-9]/site-packages/afterlog/py.typed");
    assert_package_works("venv/bin/python " SOURCES "/scenes.py");
}

TEST(the_package_says_what_to_do_when_there_is_no_library) {
    prepare();
    const struct process *process = run(PACKAGE "AFTERLOG_LIBRARY=/nowhere " SCENE "use_package");
    assert_exited(process, 1);
    assert_contains(process->err.text, "ImportError: cannot load libafterlog.so.1. Install");
    assert_contains(process->err.text, "/nowhere");
}

TEST(a_span_times_a_block_or_a_function_and_counts_exceptions) {
    prepare();
    shell(PRELOADED PACKAGE SCENE "spans");
    assert_int_equal(json_array_size(incidents()), 0);
    shell("AFTERLOG_TRACE=span " PRELOADED PACKAGE SCENE "spans");
    settle();
    assert_string_equal(shell("afterlog trace --dir store --csv --no-header | cut -d, -f1-3,11"),
                        "span,step,3,1\nspan,load,3,1\n");
}

int main(void) {
    setenv("TEST_PYTHON", "/usr/bin/python3", false);
    setenv("PYTHONUTF8", "1", true);
    const struct CMUnitTest tests[] = {
        RIGGED(a_segfault_shows_the_python_frames_of_every_thread),
        RIGGED(the_report_leads_with_the_scripts_line),
        RIGGED(python_and_native_frames_keep_their_order),
        RIGGED(a_deep_stack_keeps_both_ends),
        RIGGED(every_instruction_has_the_line_that_python_gives_it),
        RIGGED(a_crash_with_no_collector_keeps_its_python_frames),
        RIGGED(faulthandler_still_has_its_say),
        RIGGED(a_dump_of_a_process_that_hangs_with_the_gil_does_not_disturb_it),
        RIGGED(a_dump_shows_where_each_coroutine_waits),
        RIGGED(a_libpython_that_was_loaded_late_has_its_frames),
        RIGGED(an_uncaught_exception_is_one_incident_with_its_traceback),
        RIGGED(awkward_exceptions_are_saved_too),
        RIGGED(an_exception_that_is_no_failure_is_no_incident),
        RIGGED(a_childs_uncaught_exception_is_its_incident),
        RIGGED(a_threads_uncaught_exception_is_an_error_marker),
        RIGGED(an_exit_has_the_line_stack_and_message_of_its_raise),
        RIGGED(the_exit_of_a_multiprocessing_child_has_its_own_line),
        RIGGED(with_the_package_alone_os_exit_has_its_stack),
        RIGGED(a_process_that_is_shutting_down_has_begun_to_fail_and_keeps_its_stack),
        RIGGED(an_exit_that_the_program_goes_on_from_begins_nothing),
        RIGGED(an_exit_has_the_sigterm_that_came_before_it),
        RIGGED(odd_exits_end_as_they_do_alone),
        RIGGED(a_forked_child_that_never_printed_can_be_dumped_and_its_kill_is_saved),
        RIGGED(a_run_reports_the_killed_worker_and_not_its_parents_exception),
        RIGGED(lines_in_pythons_own_buffer_are_recorded_once),
        RIGGED(the_program_sees_nothing_of_us),
        RIGGED(an_embedded_interpreter_is_followed_each_time_that_it_starts),
        RIGGED(the_package_uses_the_preloaded_instance),
        RIGGED(the_package_installs_offline_and_finds_the_library_beside_the_command),
        RIGGED(the_package_says_what_to_do_when_there_is_no_library),
        RIGGED(a_span_times_a_block_or_a_function_and_counts_exceptions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
