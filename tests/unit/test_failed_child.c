/* Which child's failure a parent has passed up, over times that a real test cannot wait for. */
#include <signal.h>

#include "collectord/daemon/monitors/failed_child.h"
#include "shm/base/clock.h"
#include "shm/base/util.h"
#include "tests/support/check.h"

/* In seconds. */
static struct process_end ran(double from, double until, int exit_code) {
    return (struct process_end){
        (int64_t)(from * 1e9), (int64_t)(until * 1e9), exit_code, 0, FAILURE_EXIT, false};
}

TEST(clearing_up_is_told_from_going_on) {
    static const struct {
        const char *story;
        double child_ran;
        double parent_went_on;
        int child_code;
        int parent_code;
        bool started_another;
        bool is_passed_up;
    } cases[] = {
        {"train; copy the results; exit $code", 7200, 900, 1, 1, true, true},
        {"train; copy the results; exit 1", 7200, 900, 3, 1, true, true},
        {"a missing library; copy the logs; exit $code", 0.1, 60, 127, 127, true, true},
        {"a short run; a slow trap", 2, 3, 1, 1, true, true},
        {"ls finds nothing; a step; a usage error", 0.01, 3, 2, 2, true, false},
        {"a probe; train; exit 1", 3, 7200, 1, 1, true, false},
        {"a probe; a short step; exit 2", 3, 5, 1, 2, true, false},
        {"a probe; its parent computes, and fails", 3, 600, 1, 1, false, false},
        {"a probe with a telling code; train; the same code", 3, 7200, 3, 3, true, false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct process_end child = ran(1, 1 + cases[i].child_ran, cases[i].child_code);
        struct process_end parent =
            ran(0, 1 + cases[i].child_ran + cases[i].parent_went_on, cases[i].parent_code);
        struct child_times times = {
            cases[i].started_another ? child.ended_ns + 1 : child.started_ns, child.ended_ns};
        if (failure_is_passed_up(&parent, &child, times) != cases[i].is_passed_up)
            fail_msg("%s", cases[i].story);
    }
}

TEST(a_parent_that_crashes_has_a_cause_of_its_own) {
    struct process_end child = ran(1, 100, 1);
    struct process_end parent = ran(0, 100.1, 128 + SIGSEGV);
    parent.signal = SIGSEGV;
    assert_false(failure_is_passed_up(&parent, &child, (struct child_times){0}));
}

static void assert_explains_more(struct process_end parent, struct process_end a,
                                 struct process_end b) {
    assert_true(failure_explains_more(&parent, &a, &b));
    assert_false(failure_explains_more(&parent, &b, &a));
}

TEST(the_work_explains_more_than_a_probe_before_it_or_a_command_after_it) {
    assert_explains_more(ran(0, 4.2, 1), ran(4, 4.1, 1), ran(1, 3.9, 1));
    assert_explains_more(ran(0, 7202, 1), ran(1, 7200, 1), ran(7201, 7201.1, 1));
}

static struct process_end of_kind(enum failure_kind kind, struct process_end end) {
    end.kind = kind;
    return end;
}

TEST(a_quick_command_after_a_failure_is_clearing_up) {
    struct process_end script = ran(0, 4.1, 1);
    struct process_end exception = of_kind(FAILURE_FAULT, ran(1, 4, 1));
    struct process_end crash = of_kind(FAILURE_FAULT, ran(1, 4, 128 + SIGSEGV));
    crash.signal = SIGSEGV;
    struct process_end grep = of_kind(FAILURE_SILENT, ran(4.01, 4.02, 1));
    struct process_end rm = ran(4.01, 4.02, 1);
    assert_explains_more(script, exception, grep);
    assert_explains_more(script, crash, rm);
    assert_explains_more(script, ran(1, 4, 1), grep);
    /* After a slow probe, the program has a typo or a bad option. */
    assert_explains_more(script, of_kind(FAILURE_FAULT, ran(4.01, 4.05, 1)), exception);
    assert_explains_more(script, ran(4.01, 4.05, 1), exception);
    assert_explains_more(ran(0, 4.1, 2), ran(4.01, 4.05, 2), exception);
}

TEST(a_parent_may_wait_long_for_its_other_children) {
    struct process_end make = ran(0, 300, 2);
    struct process_end recipe = ran(1, 2, 1);
    assert_true(failure_is_passed_up(&make, &recipe,
                                     (struct child_times){recipe.started_ns, make.ended_ns}));
    /* A monitor in the background has failed at once, and the work much later. */
    assert_explains_more(ran(0, 300, 1), ran(1, 299, 1), ran(1, 2, 9));
}

TEST(python_does_not_fail_for_a_quick_command_with_another_code) {
    struct process_end python = ran(0, 1.5, 1);
    struct process_end git = ran(1, 1.01, 128);
    assert_true(failure_is_passed_up(&python, &git, (struct child_times){0}));
    python.is_python = true;
    assert_false(failure_is_passed_up(&python, &git, (struct child_times){0}));
}

TEST(of_children_side_by_side_the_first_to_fail_explains_most) {
    assert_explains_more(ran(0, 102, 1), ran(2, 100, 1), ran(1, 101, 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clearing_up_is_told_from_going_on),
        cmocka_unit_test(a_parent_that_crashes_has_a_cause_of_its_own),
        cmocka_unit_test(the_work_explains_more_than_a_probe_before_it_or_a_command_after_it),
        cmocka_unit_test(a_quick_command_after_a_failure_is_clearing_up),
        cmocka_unit_test(a_parent_may_wait_long_for_its_other_children),
        cmocka_unit_test(python_does_not_fail_for_a_quick_command_with_another_code),
        cmocka_unit_test(of_children_side_by_side_the_first_to_fail_explains_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
