/* The head and the stack of a report, on incidents that are described here. */
#include "collectord/base/memory.h"
#include "collectord/cli/report/report_cause.h"
#include "collectord/cli/report/report_stack.h"
#include "collectord/cli/times.h"
#include "collectord/model/frame_text.h"
#include "collectord/store/draft.h"
#include "tests/support/rig.h"

static char printed[8192];

static struct screen screen_of_width(size_t width) {
    return (struct screen){.out = fmemopen(printed, sizeof printed, "w"), .width_max = width};
}

static const char *printed_on(struct screen *screen) {
    fclose(screen->out);
    return printed;
}

#define FRAME(function_, module_, file_, line_)                                            \
    &(struct stack_frame) {                                                                \
        .function = (function_), .module = (module_), .file = (file_), .line = (line_),    \
        .build_id = "id-of-" module_, .offset = {.known = true, .value = __COUNTER__ + 1}, \
        .address = {                                                                       \
            .known = true,                                                                 \
            .value = __COUNTER__ + 1                                                       \
        }                                                                                  \
    }
#define OWN(function, line) FRAME(function, "solver", "solver.c", line)
#define BARE(function, module) FRAME(function, module, "", 0)
#define LIBC(function) BARE(function, "libc.so.6")
#define FORTRAN BARE("", "libgfortran.so.5")
#define BLAS BARE("", "libblas.so")
#define FRAMES(...)                              \
    (const struct stack_frame *[]){__VA_ARGS__}, \
        sizeof((const struct stack_frame *[]){__VA_ARGS__}) / sizeof(void *)

/* Without the heading. */
static const char *stack_text(struct report_options options, size_t width,
                              const struct stack_frame *const *frames, size_t count) {
    struct screen screen = screen_of_width(width);
    report_stack(
        &screen,
        &(struct stack_thread){.name = "", .waits = "", .frames = frames, .frame_count = count},
        &options);
    return strstr(printed_on(&screen), "first\n") + strlen("first\n");
}

static const struct report_options brief = {.is_brief = true};
static const struct report_options roomy = {0};

TEST(runtime_frames_are_folded_before_the_programs_and_only_for_lack_of_room) {
#define ABORTED                                                                                    \
    FRAMES(LIBC("raise"), LIBC("abort"), LIBC("malloc_printerr"), LIBC("_int_free"), LIBC("free"), \
           OWN("drop", 1), OWN("step", 2), OWN("solve", 3), OWN("run", 4), OWN("main", 5))
    const char *text = stack_text(brief, 80, ABORTED);
    assert_contains(text, "  ... 4 frames in libc.so.6\n  #4 free ");
    assert_int_equal(count_in(text, "solver.c"), 5);
    assert_lacks(stack_text(roomy, 80, ABORTED), "...");

    text = stack_text(brief, 80,
                      FRAMES(LIBC("exit"), FORTRAN, FORTRAN, FORTRAN, FORTRAN, FORTRAN, FORTRAN,
                             OWN("load", 1), OWN("main", 2)));
    assert_contains(text, "  ... 6 frames in libraries\n  #6 ??");
}

TEST(a_library_is_folded_next_and_keeps_the_frame_that_failed) {
    const char *text = stack_text(brief, 80,
                                  FRAMES(BARE("kernel", "libblas.so"), BLAS, BLAS, BLAS, BLAS, BLAS,
                                         BARE("dgemm", "libblas.so"), OWN("a", 1), OWN("b", 2),
                                         OWN("c", 3), OWN("main", 4)));
    assert_contains(text, "#0  kernel ");
    assert_contains(text, "  ... 5 frames in libraries\n  #6  dgemm ");
    assert_int_equal(count_in(text, "solver.c"), 4);
}

TEST(a_program_without_lines_is_not_taken_for_a_library) {
#define STRIPPED BARE("", "solver")
    const char *text = stack_text(brief, 80,
                                  FRAMES(LIBC("raise"), LIBC("abort"), LIBC("fail"), STRIPPED,
                                         STRIPPED, STRIPPED, STRIPPED, STRIPPED, STRIPPED));
    assert_int_equal(count_in(text, "solver+"), 6);
}

TEST(a_build_id_is_shown_once_and_only_where_there_is_room) {
#define IN_BLAS FRAMES(FORTRAN, BLAS, BLAS, OWN("main", 1))
    assert_int_equal(count_in(stack_text(roomy, 80, IN_BLAS), "id-of-"), 1);
    assert_contains(printed, "(build id id-of-libblas.so)\n");
    assert_lacks(stack_text(roomy, 50, IN_BLAS), "(build");
    assert_lacks(stack_text(brief, 80, IN_BLAS), "(build");
    assert_int_equal(
        count_in(stack_text((struct report_options){.all = true}, 0, IN_BLAS), "id-of-"), 3);
}

#define MAP "std::map<std::basic_string<char, std::char_traits<char> >, std::vector<int> >"

TEST(a_long_name_loses_its_template_arguments_and_parameters) {
    static const char *const names[][2] = {
        {"add<float>(int, int)", "add<float>(int, int)"},
        {"<module>", "<module>"},
        {"void grid<" MAP " >::fill<int>(" MAP ") const", "void grid<...>::fill<int>(...)"},
        {"(anonymous namespace)::run(" MAP ")::{lambda()#1}::operator()() const",
         "(anonymous namespace)::run(...)::{lambda()#1}::operator()() const"},
        {"box<" MAP " >::operator<(int)", "box<...>::operator<(...)"},
        {"box<" MAP " >::operator<< <long>(int)", "box<...>::operator<< <...>(...)"},
        {"box<&a::operator->, " MAP " >::get()", "box<...>::get()"},
        {"damaged<" MAP, "damaged<...>"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        auto_free char *name = function_display_name(names[i][0]);
        assert_string_equal(name, names[i][1]);
    }
}

/* `keys` are those of incident.json. The result ends before the line on the process. */
static const char *head_of(const char *keys, bool is_in_verdict) {
    auto_free char *json = concat("{\"format\":1,\"time\":\"2026-01-02T03:04:09.000000000Z\","
                                  "\"pid\":9,\"rank\":1,",
                                  keys, "}", NULL);
    auto_summary struct summary *summary = summary_from_blob((struct blob){json, strlen(json)});
    assert_non_null(summary);
    struct screen screen = screen_of_width(80);
    report_cause(&screen, summary, OWN("wait_for_data", 7), is_in_verdict);
    assert_contains(printed_on(&screen), "  2026-01-02");
    *strstr(printed, "  2026-01-02") = '\0';
    return printed;
}

#define HERE "  in wait_for_data at solver.c:7\n"
#define PEER "\"reason\":\"peer\",\"message\":\"rank 0 failed\""
#define HANG "\"reason\":\"hang\",\"message\":\"rank 0 recorded nothing for 2s\""

TEST(a_rank_that_was_saved_with_its_job_is_headed_by_where_it_was) {
    assert_string_equal(head_of(PEER, true), "Where rank 1 was when it was saved\n" HERE);
    assert_string_equal(head_of(HANG, true), "Where rank 1 was when the hang was saved\n" HERE);
    assert_string_equal(head_of(PEER ",\"signal\":\"SIGTERM\"", true),
                        "SIGTERM ended rank 1\n" HERE);
    assert_contains(head_of(PEER ",\"role\":\"worker\"", true), "Where a worker of rank 1 was");
    assert_contains(head_of(PEER, false), HERE "  Saved because rank 0 failed\n");
    assert_contains(head_of(HANG, false),
                    HERE "  Saved for a hang: rank 0 recorded nothing for 2s\n");
    assert_contains(head_of(HANG ",\"stopped\":true", true), "stopped, by SIGSTOP or a debugger");
}

#define EXIT_0 "\"reason\":\"exit\",\"exit_code\":0"
#define EARLY(library) ",\"early_exit\":true,\"launch\":{\"joined\":\"" library "\"}"

TEST(an_early_exit_says_who_still_needed_the_process) {
    assert_contains(head_of(EXIT_0, false), "Exited with code 0\n");
    assert_contains(head_of(EXIT_0 EARLY("mpi"), false),
                    "Exited with code 0 before MPI_Finalize\n");
    assert_contains(head_of(EXIT_0 EARLY("torch"), false),
                    " while its process group still needed it\n");
    assert_contains(head_of(EXIT_0 ",\"early_exit\":true", false),
                    " while its peers still needed it\n");
}

#define BEGUN(keys)                                                                \
    ",\"begun\":{\"time\":\"2026-01-02T03:04:05.000000000Z\"," keys ",\"place\":{" \
    "\"function\":\"train\",\"file\":\"train.py\",\"line\":30}}"

TEST(a_failure_that_had_begun_has_its_time_message_and_place) {
    assert_string_equal(
        head_of("\"reason\":\"exit\",\"exit_code\":1" BEGUN("\"exit_code\":1,\"message\":\"nan\""),
                true),
        "Exited with code 1\n  At 03:04:05.000000 it had called sys.exit with code 1: nan\n"
        "  in train at train.py:30\n");
    assert_contains(head_of(PEER BEGUN("\"message\":\"ValueError: bad\""), true), HERE
                    "  At 03:04:05.000000 it had begun to fail with an exception: ValueError: bad\n"
                    "  in train at train.py:30\n");
    assert_int_equal(count_in(head_of("\"reason\":\"crash\",\"message\":\"KeyError\"" BEGUN(
                                          "\"message\":\"KeyError\""),
                                      true),
                              "KeyError"),
                     1);
}

static const char *shown(size_t width, const char *stored) {
    struct screen screen = screen_of_width(width);
    screen_put(&screen, STYLE_PLAIN, stored);
    return printed_on(&screen);
}

TEST(only_the_escape_of_a_tab_is_undone_and_it_counts_towards_the_margin) {
    assert_string_equal(shown(0, "a\\x09b\\x0a\\x1b\033\\x5cx09"), "a\tb\\x0a\\x1b\\x1b\\x5cx09");
    assert_string_equal(shown(14, "a\\x09bcdefghijk"), "a\tbcd...");
    assert_string_equal(shown(14, "a\\x09b\\x09c"), "a\tb  ...");
}

int main(void) {
    time_use_utc();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runtime_frames_are_folded_before_the_programs_and_only_for_lack_of_room),
        cmocka_unit_test(a_library_is_folded_next_and_keeps_the_frame_that_failed),
        cmocka_unit_test(a_program_without_lines_is_not_taken_for_a_library),
        cmocka_unit_test(a_build_id_is_shown_once_and_only_where_there_is_room),
        cmocka_unit_test(a_long_name_loses_its_template_arguments_and_parameters),
        cmocka_unit_test(a_rank_that_was_saved_with_its_job_is_headed_by_where_it_was),
        cmocka_unit_test(an_early_exit_says_who_still_needed_the_process),
        cmocka_unit_test(a_failure_that_had_begun_has_its_time_message_and_place),
        cmocka_unit_test(only_the_escape_of_a_tab_is_undone_and_it_counts_towards_the_margin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
