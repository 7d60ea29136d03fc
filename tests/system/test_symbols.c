/* Functions, files and lines, for code built in the ways that users build it. */
#include <signal.h>

#include "tests/support/rig.h"

#define BUILD_KERNEL                                                      \
    "-O2 -fomit-frame-pointer -shared -fPIC -I$SOURCE/libclient/include " \
    "$SOURCE/tests/programs/kernel.c"
#define WITH_CLIENT                                                                          \
    "-D_GNU_SOURCE -pthread -I$SOURCE/libclient/include -L$BUILD/lib -Wl,-rpath,$BUILD/lib " \
    "-lafterlog"

static void build_kernel(const char *compiler) {
    shell("%s -g " BUILD_KERNEL " -o kernel.so", compiler);
}

static const json_t *crash_in_kernel(const char *meanwhile) {
    struct process *process = await_ready(start("loader crashes_in_library ./kernel.so"));
    shell("%s", meanwhile);
    assert_died_of(finish(process), SIGSEGV);
    const json_t *list = incidents();
    return incident_at(list, json_array_size(list) - 1);
}

static const json_t *frame_at(const json_t *incident, size_t index) {
    return json_array_get(json_object_get(faulting_thread(incident), "frames"), index);
}

static void assert_kernel_frames(const json_t *incident) {
    assert_faulted_at(incident, "element", "kernel.c", "element");
    assert_faulted_at(incident, "sum_of", "kernel.c", "sum");
    assert_faulted_at(incident, "crashes_in_library", "loader.c", "call");
    assert_true(json_is_true(json_object_get(frame_at(incident, 0), "inlined")));
    assert_true(json_is_false(json_object_get(frame_at(incident, 1), "inlined")));
    assert_string_equal(path_base(member_text(frame_at(incident, 0), "module")), "kernel.so");
}

TEST(inlined_frames_in_a_shared_library_from_gcc) {
    static const char *const compilers[] = {"gcc", "gcc -flto", "gcc -gdwarf-4 -gz",
                                            "gcc -gsplit-dwarf"};
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        build_kernel(compilers[i]);
        assert_kernel_frames(crash_in_kernel("true"));
    }
}

TEST(inlined_frames_in_a_shared_library_from_clang) {
    skip_unless(has_command("clang"), "clang is not installed");
    start_collector();
    build_kernel("clang");
    assert_kernel_frames(crash_in_kernel("true"));
}

TEST(code_that_the_linker_discarded_is_not_taken_for_real) {
    start_collector();
    shell("(echo 'static volatile int x; __attribute__((visibility(\"hidden\"))) void unused(void) "
          "{'; yes 'x++;' | head -2000; echo '}') >unused.c");
    build_kernel("gcc -ffunction-sections -Wl,--gc-sections unused.c");
    assert_kernel_frames(crash_in_kernel("true"));
}

static void split_debug_file(void) {
    shell("objcopy --only-keep-debug kernel.so kernel.debug; strip kernel.so; objcopy "
          "--add-gnu-debuglink=kernel.debug kernel.so");
}

TEST(a_separate_debug_file_is_found) {
    start_collector();
    build_kernel("gcc");
    split_debug_file();
    assert_kernel_frames(crash_in_kernel("true"));
}

TEST(stripped_code_gives_module_build_id_and_offset) {
    start_collector();
    build_kernel("gcc -Wl,--build-id");
    shell("cp kernel.so whole.so; strip kernel.so");
    const json_t *incident = crash_in_kernel("true");
    const json_t *frame = frame_at(incident, 0);
    assert_true(json_is_null(json_object_get(frame, "function")));
    assert_true(json_is_null(json_object_get(frame, "line")));
    assert_contains(shell("readelf -n kernel.so"),
                    format("Build ID: %s\n", member_text(frame, "build_id")));
    assert_contains(shell("addr2line -e whole.so %s", member_text(frame, "offset")),
                    format("kernel.c:%d", marked_line("kernel.c", "element")));
    assert_contains(shell("afterlog show --dir store"),
                    format("kernel.so+%s (build id %s)", member_text(frame, "offset"),
                           member_text(frame, "build_id")));
    assert_faulted_at(incident, "crashes_in_library", "loader.c", "call");
}

#define REBUILD_WITH_OTHER_LINES                                                                 \
    "(echo; echo; echo 'int other;'; cat $SOURCE/tests/programs/kernel.c) >other.c; gcc -g -O2 " \
    "-shared -fPIC -I$SOURCE/libclient/include other.c -o other.so"

TEST(a_replaced_library_gives_no_wrong_lines) {
    static const char *const compilers[] = {"gcc -Wl,--build-id", "gcc -Wl,--build-id=none"};
    start_collector();
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        build_kernel(compilers[i]);
        const json_t *frame =
            frame_at(crash_in_kernel(REBUILD_WITH_OTHER_LINES "; mv other.so kernel.so"), 0);
        assert_true(json_is_null(json_object_get(frame, "line")));
        assert_contains(member_text(frame, "module"), "/kernel.so");
        assert_contains(member_text(frame, "offset"), "0x");
    }
}

TEST(a_replaced_debug_file_gives_no_wrong_lines) {
    start_collector();
    build_kernel("gcc");
    split_debug_file();
    const json_t *incident = crash_in_kernel(REBUILD_WITH_OTHER_LINES
                                             "; objcopy --only-keep-debug other.so kernel.debug");
    assert_true(json_is_null(json_object_get(frame_at(incident, 0), "line")));
}

TEST(a_deleted_executable_keeps_its_symbols) {
    start_collector();
    shell("cp $BUILD/programs/deaths-static program");
    struct process *process = await_ready(start("./program waits segv"));
    shell("rm program");
    finish(process);
    assert_faulted_at(only_incident(), "write_nowhere", "scenario.h", "segv");
}

TEST(a_symbolizer_that_hangs_costs_only_the_symbols) {
    start_collector_with("", "symbolize_timeout = 500ms");
    build_kernel("gcc");
    split_debug_file();
    const json_t *incident = crash_in_kernel("rm kernel.debug; mkfifo kernel.debug");
    assert_contains(as_text(json_object_get(incident, "notes")), "longer than symbolize_timeout");
    assert_contains(member_text(frame_at(incident, 0), "module"), "/kernel.so");
    assert_contains(member_text(frame_at(incident, 2), "module"), "/loader");
}

TEST(an_unloaded_plug_ins_records_still_decode) {
    start_collector();
    build_kernel("gcc");
    assert_died_of(run("loader unloads ./kernel.so"), SIGSEGV);
    const json_t *record = json_array_get(records_of(only_incident()), 0);
    assert_member(record, "message", "the plug-in got 42 and a string");
    assert_member(record, "component", "kernel");
}

TEST(cxx_names_are_demangled_and_library_frames_hidden) {
    start_collector();
    shell("g++ -g -O2 $SOURCE/tests/programs/solver.cpp -o solver " WITH_CLIENT);
    assert_died_of(run("./solver"), SIGSEGV);
    const json_t *incident = only_incident();
    assert_faulted_at(
        incident,
        "numerics::Solver<double>::step(std::vector<double, std::allocator<double> > const&)",
        "solver.cpp", "step");
    assert_string_equal(message_at(records_of(incident), 0), "2 values, first 4");
    const char *report = shell("afterlog show --dir store");
    assert_contains(report, format("solver.cpp:%d", marked_line("solver.cpp", "lambda")));
    assert_lacks(report, "std_function.h");
    assert_contains(shell("afterlog show --all --dir store"), "std_function.h");
}

TEST(programs_at_fixed_addresses_unwind_after_they_are_gone) {
    skip_unless(!IS_SANITIZED, "a sanitized client cannot be linked statically");
    shell("gcc -g -O2 -no-pie $SOURCE/tests/programs/deaths.c -o fixed " WITH_CLIENT);
    shell("gcc -g -O2 -static $SOURCE/tests/programs/deaths.c -o whole " WITH_CLIENT " -lrt");
    assert_died_of(run("./fixed aborts"), SIGABRT);
    assert_died_of(run("./whole aborts"), SIGABRT);
    start_collector();
    const json_t *list = incidents();
    assert_faulted_at(incident_at(list, 0), "aborts", "deaths.c", "abort");
    assert_faulted_at(incident_at(list, 1), "aborts", "deaths.c", "abort");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(inlined_frames_in_a_shared_library_from_gcc),
        RIGGED(inlined_frames_in_a_shared_library_from_clang),
        RIGGED(code_that_the_linker_discarded_is_not_taken_for_real),
        RIGGED(a_separate_debug_file_is_found),
        RIGGED(stripped_code_gives_module_build_id_and_offset),
        RIGGED(a_replaced_library_gives_no_wrong_lines),
        RIGGED(a_replaced_debug_file_gives_no_wrong_lines),
        RIGGED(a_deleted_executable_keeps_its_symbols),
        RIGGED(a_symbolizer_that_hangs_costs_only_the_symbols),
        RIGGED(an_unloaded_plug_ins_records_still_decode),
        RIGGED(cxx_names_are_demangled_and_library_frames_hidden),
        RIGGED(programs_at_fixed_addresses_unwind_after_they_are_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
