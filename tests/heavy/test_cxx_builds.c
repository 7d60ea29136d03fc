/* afterlog.hpp under other compilers, standards and runtimes, and beside other libraries. */
#include "tests/support/cxx.h"

#define INCLUDE "-I$SOURCE/libclient/include"
#define LIBRARY "-L$BUILD/lib -Wl,-rpath,$BUILD/lib -lafterlog"
#define STRICT "-Wall -Wextra -Wpedantic -Werror -Wshadow -Wconversion -Wold-style-cast -Wundef"
#define UNCAUGHT "-pthread $BUILD/programs/cxx_uncaught.o -o uncaught"

static void assert_header_works(const char *compiler) {
    shell("%s " INCLUDE " $SOURCE/tests/programs/cxx_records.cpp -o records " LIBRARY, compiler);
    assert_cxx_records("./records");
    assert_cxx_checks("./records");
}

TEST(the_header_works_with_gcc_and_clang) {
    assert_header_works("g++ -std=c++11 -O2 -fno-exceptions -fno-rtti " STRICT);
    assert_header_works("g++ -std=c++20 -O0 " STRICT);
    assert_header_works("clang++ -std=c++11 -O0 " STRICT);
    assert_header_works("clang++ -std=c++17 -O2 -stdlib=libc++ " STRICT);
}

TEST(the_header_works_through_nvcc) {
    skip_unless(has_command("nvcc"), "nvcc is not installed");
    shell("nvcc -x cu -O2 --Werror all-warnings " INCLUDE " $SOURCE/tests/programs/cxx_records.cpp "
          "-o records -L$BUILD/lib -Xlinker -rpath,$BUILD/lib -lafterlog");
    assert_cxx_records("./records");
    assert_cxx_checks("./records");
}

static const struct process *compile(const char *compiler, const char *body) {
    shell("cat >snippet.cpp <<'END'\n#include <afterlog.hpp>\n"
          "int use(); void f(int n, const std::string &s) {\n%s\n}\nEND",
          body);
    return run("%s -std=c++11 -Wall " INCLUDE " -c snippet.cpp", compiler);
}

TEST(formats_are_checked_with_and_without_strings) {
    static const char *const compilers[] = {"g++ -O2", "clang++ -O0"};
    static const char *const mistakes[] = {
        "AFTERLOG_INFO(\"%s\", n);",         "AFTERLOG_INFO(\"%d\", s);",
        "AFTERLOG_INFO(\"%s %s\", s, n);",   "AFTERLOG_INFO(\"%s %d\", s);",
        "AFTERLOG_INFO(\"%s\", s, n);",      "AFTERLOG_CHECK(n, \"%f\", s);",
        "if (n) AFTERLOG_THROW(\"%d\", s);", "AFTERLOG_INFO(\"%s\", std::pair<int, int>().first);"};
    const char *body = "AFTERLOG_INFO(\"%s %d\", s, n); char row[n]; AFTERLOG_INFO(\"%p\", row);";
    for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++)
        body = format("%s\n%s", body, mistakes[i]);
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        const struct process *process = compile(compilers[i], body);
        assert_exited(process, 0);
        assert_int_equal(count_in(process->err.text, "[-Wformat"), ARRAY_SIZE(mistakes));
        assert_lacks(process->err.text, "snippet.cpp:3:");
    }
}

TEST(a_build_can_compile_streams_out_and_name_its_component) {
    assert_exited(compile("g++ -O0 -DAFTERLOG_MIN_LEVEL=AFTERLOG_LEVEL_INFO -DDEBUG=1 "
                          "-DAFTERLOG_COMPONENT='\"solver\"'",
                          "AFTERLOG_STREAM(DEBUG) << \"gone\" << use();"
                          "AFTERLOG_STREAM(INFO) << \"stays\";"),
                  0);
    assert_string_equal(shell("strings snippet.o | grep -xE 'gone|stays|solver|_Z3usev' | sort"),
                        "solver\nstays\n");
}

TEST(the_header_lives_beside_glog_and_gtest) {
    const struct process *process =
        compile("g++ -Werror -include glog/logging.h -include gtest/gtest.h",
                "CHECK_EQ(n, 1); AFTERLOG_CHECK_EQ(n, 1); EXPECT_EQ(n, 1);"
                "LOG(ERROR) << s; AFTERLOG_STREAM(ERROR) << s;");
    assert_exited(process, 0);
}

TEST(an_exception_of_libcxx_is_found) {
    shell("clang++ -std=c++17 -stdlib=libc++ -O1 -pthread $SOURCE/tests/programs/cxx_uncaught.cpp "
          "-o uncaught -Wl,--no-as-needed " LIBRARY);
    assert_tells_uncaught_from_caught("./uncaught");
}

TEST(an_exception_of_a_static_runtime_is_found) {
    shell("g++ -static " UNCAUGHT " -Wl,-u,afterlog_dump $BUILD/lib/libafterlog.a");
    assert_tells_uncaught_from_caught("./uncaught");
    shell("g++ -s -static-libstdc++ " UNCAUGHT " -Wl,--no-as-needed " LIBRARY);
    assert_contains(as_text(incident_of("./uncaught plain", NULL)),
                    "model::ShapeError<int>: 3 rows");
}

static void assert_routes(const char *example, const char *component, const char *level) {
    const struct process *process;
    const json_t *incident = incident_of(format("$BUILD/examples/%s", example), &process);
    assert_exited(process, 0);
    assert_int_equal(count_in(process->err.text, "diverged by 300%"), 1);
    assert_lacks(process->err.text, "residual");
    assert_member(incident, "message", "diverged by 300%");
    const json_t *records = records_of(incident);
    assert_int_equal(json_array_size(records), 4);
    const json_t *record = json_array_get(records, 2);
    assert_member(record, "message", "step 3: residual 300");
    assert_member(record, "component", component);
    assert_member(record, "level", level);
    assert_contains(member_text(record, "file"), example);
}

TEST(the_examples_route_spdlog_and_glog_into_the_ring) {
    assert_routes("spdlog_sink", "solver", "debug");
    assert_routes("glog_sink", "glog", "info");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(the_header_works_with_gcc_and_clang),
        RIGGED(the_header_works_through_nvcc),
        RIGGED(formats_are_checked_with_and_without_strings),
        RIGGED(a_build_can_compile_streams_out_and_name_its_component),
        RIGGED(the_header_lives_beside_glog_and_gtest),
        RIGGED(an_exception_of_libcxx_is_found),
        RIGGED(an_exception_of_a_static_runtime_is_found),
        RIGGED(the_examples_route_spdlog_and_glog_into_the_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
