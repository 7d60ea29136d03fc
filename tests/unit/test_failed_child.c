/* Which child's failure a parent has passed up, over times that a real test cannot wait for. */
#include <signal.h>

#include "collectord/daemon/monitors/failed_child.h"
#include "shm/base/clock.h"
#include "shm/base/util.h"
#include "tests/support/check.h"

/* In seconds. */
static struct process_end ran(double from, double until, int exit_code) {
    return (struct process_end){(int64_t)(from * 1e9), (int64_t)(until * 1e9), exit_code, 0, false};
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
        {"a bad option; copy the logs; exit $code", 0.1, 60, 2, 2, true, true},
        {"a probe; train; exit 1", 3, 7200, 1, 1, true, false},
        {"a probe; a short step; exit 2", 3, 5, 1, 2, true, false},
        {"a probe; its parent computes, and fails", 3, 600, 1, 1, false, false},
        {"a probe with a telling code; train; the same code", 3, 7200, 2, 2, true, false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct process_end child = ran(1, 1 + cases[i].child_ran, cases[i].child_code);
        struct process_end parent =
            ran(0, 1 + cases[i].child_ran + cases[i].parent_went_on, cases[i].parent_code);
        int64_t last_start_ns = cases[i].started_another ? child.ended_ns + 1 : child.started_ns;
        if (failure_is_passed_up(&parent, &child, last_start_ns) != cases[i].is_passed_up)
            fail_msg("%s", cases[i].story);
    }
}

TEST(a_parent_that_crashes_has_a_cause_of_its_own) {
    struct process_end child = ran(1, 100, 1);
    struct process_end parent = ran(0, 100.1, 128 + SIGSEGV);
    parent.signal = SIGSEGV;
    assert_false(failure_is_passed_up(&parent, &child, child.started_ns));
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

TEST(of_children_side_by_side_the_first_to_fail_explains_most) {
    assert_explains_more(ran(0, 102, 1), ran(2, 100, 1), ran(1, 101, 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clearing_up_is_told_from_going_on),
        cmocka_unit_test(a_parent_that_crashes_has_a_cause_of_its_own),
        cmocka_unit_test(the_work_explains_more_than_a_probe_before_it_or_a_command_after_it),
        cmocka_unit_test(of_children_side_by_side_the_first_to_fail_explains_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
