/* The header, the libraries and the installed tree, as a user's build meets them. */
#include <signal.h>

#include "tests/support/rig.h"

#define INCLUDE "-I$SOURCE/libclient/include"
#define LIBRARY "-L$BUILD/lib -Wl,-rpath,$BUILD/lib -lafterlog"
#define STRICT "-Wall -Wextra -Werror -Wshadow -Wconversion -Wcast-qual -Wcast-align -Wundef"

static void assert_records_match_printf(const char *compiler) {
    shell("rm -rf store; %s " STRICT " " INCLUDE
          " $SOURCE/tests/programs/argument_types.c -o types " LIBRARY,
          compiler);
    const struct process *process = run("afterlog run --no-preload --dir store -- ./types");
    assert_exited(process, 1);
    const json_t *records = records_of(only_incident());
    const char *messages = "";
    for (size_t i = 0; i < json_array_size(records); i++)
        messages = format("%s%s\n", messages, message_at(records, i));
    assert_string_equal(messages, process->out.text);
}

TEST(gcc_records_what_printf_prints) {
    assert_records_match_printf("gcc -O2 -std=c99 -Wpedantic");
    assert_records_match_printf("gcc -O2 -DWITH_EXTENSIONS");
    assert_records_match_printf("gcc -O0 -DWITH_EXTENSIONS");
    assert_records_match_printf(
        "g++ -x c++ -O2 -std=c++11 -Wpedantic -Wold-style-cast -Wuseless-cast");
    assert_records_match_printf("g++ -x c++ -O3 -std=c++17 -DWITH_EXTENSIONS");
}

TEST(clang_records_what_printf_prints) {
    skip_unless(has_command("clang++"), "clang is not installed");
    assert_records_match_printf("clang -O2 -std=c99 -Wpedantic");
    assert_records_match_printf("clang -O1 -DWITH_EXTENSIONS");
    assert_records_match_printf("clang++ -x c++ -O2 -std=c++11 -Wpedantic -Wold-style-cast");
    assert_records_match_printf("clang++ -x c++ -O2 -std=c++17 -DWITH_EXTENSIONS");
}

static const struct process *compile(const char *compiler, const char *body) {
    shell("cat >snippet.c <<'END'\n#include <afterlog.h>\nint use(int *);\nint f(int n, const char "
          "*s) {\n(void)s; %s\nreturn n;\n}\nEND",
          body);
    return run("%s -Wall -Werror -isystem $SOURCE/libclient/include -c snippet.c", compiler);
}

TEST(the_compiler_checks_formats) {
    static const char *const compilers[] = {"gcc -O2", "gcc -O0", "g++ -O2 -x c++"};
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        assert_exited(
            compile(compilers[i], "AFTERLOG_INFO(\"%d\", n); AFTERLOG_CHECK(n, \"plain\");"), 0);
        assert_contains(compile(compilers[i], "AFTERLOG_INFO(\"%s\", n);")->err.text,
                        "-Werror=format");
        assert_contains(compile(compilers[i], "AFTERLOG_CHECK(n, \"%s\", n);")->err.text,
                        "-Werror=format");
        assert_exited(compile(compilers[i], "AFTERLOG_INFO(s, n);"), 1);
    }
}

TEST(a_build_can_compile_levels_out) {
    assert_exited(compile("gcc -O0 -DAFTERLOG_MIN_LEVEL=AFTERLOG_LEVEL_INFO",
                          "AFTERLOG_DEBUG(\"gone %d\", use(&n)); AFTERLOG_INFO(\"stays\");"),
                  0);
    assert_string_equal(shell("strings -n 3 snippet.o | grep -xE 'gone.*|stays|use'"), "stays\n");
}

TEST(many_log_sites_barely_grow_a_frame) {
    static const char *const compilers[] = {"gcc -O0", "gcc -O2", "g++ -O2 -x c++"};
    const char *body = "";
    for (int i = 0; i < 100; i++)
        body = format("%sAFTERLOG_DEBUG(\"%%d %%s %%f\", use(&n), s, n * %d.0);\n", body, i);
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        assert_exited(compile(format("%s -fstack-usage", compilers[i]), body), 0);
        assert_in_range(strtol(shell("cut -f2 snippet.su | sort -n | tail -1"), NULL, 10), 1, 192);
    }
}

TEST(the_libraries_export_only_their_interface_and_need_only_libc) {
    const char *listed =
        shell("grep -oE '(afterlog|JVM)_[a-z0-9_]*' $SOURCE/libclient/libafterlog.map | sort");
    assert_string_equal(shell("nm -D --defined-only $BUILD/lib/libafterlog.so | awk '$2 != \"A\" { "
                              "sub(/@.*/, \"\", $3); print $3 }' | sort"),
                        listed);
    assert_string_equal(
        shell("nm -g --defined-only $BUILD/lib/libafterlog.a | awk 'NF == 3 { print $3 }' | sort"),
        listed);
    assert_string_equal(shell("readelf -d $BUILD/lib/libafterlog.so | grep NEEDED | grep -vE "
                              "'lib(c|rt|pthread)\\.so|ld-linux' || true"),
                        "");
}

TEST(an_installed_tree_builds_and_reports_a_program) {
    shell("make -C $SOURCE BUILD=$BUILD -o all install DESTDIR=$PWD/stage PREFIX=$PWD/prefix");
    assert_string_equal(
        shell("find stage -type f -not -path \"stage$PWD/prefix/*\"; mv stage$PWD/prefix ."), "");
    shell("test -x prefix/bin/afterlog-collectord; test -f prefix/lib/libafterlog.a");
    shell("cc -g -D_GNU_SOURCE -pthread $SOURCE/libclient/examples/demo.c -o demo "
          "$(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs afterlog)");
    const struct process *process = run("prefix/bin/afterlog run -- ./demo");
    assert_died_of(process, SIGSEGV);
    assert_contains(process->err.text, "batch->labels[sample]");
    assert_contains(process->err.text, "has no label section");
}

TEST(a_missing_package_is_named_and_not_installed) {
    shell("mkdir empty");
    const struct process *process =
        run("CC=cc CPPFLAGS='-nostdinc -Iempty' $SOURCE/packaging/needs check build");
    assert_exited(process, 1);
    assert_contains(process->err.text, "liburing-dev");
}

TEST(make_names_a_missing_compiler_and_has_no_complaint_of_its_own) {
    const struct process *process = run("make -C $SOURCE BUILD=$PWD/build CC=absent-cc client");
    assert_exited(process, 2);
    assert_contains(process->err.text, "gcc");
    assert_lacks(process->err.text, "absent-cc");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(gcc_records_what_printf_prints),
        RIGGED(clang_records_what_printf_prints),
        RIGGED(the_compiler_checks_formats),
        RIGGED(a_build_can_compile_levels_out),
        RIGGED(many_log_sites_barely_grow_a_frame),
        RIGGED(the_libraries_export_only_their_interface_and_need_only_libc),
        RIGGED(an_installed_tree_builds_and_reports_a_program),
        RIGGED(a_missing_package_is_named_and_not_installed),
        RIGGED(make_names_a_missing_compiler_and_has_no_complaint_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
