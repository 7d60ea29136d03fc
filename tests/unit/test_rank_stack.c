/* Which ranks count as being at one place, and which frames each is shown with. */
#include <unistd.h>

#include "collectord/analysis/rank_stack.h"
#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "tests/support/check.h"

#define IN_MPI "{\"function\":\"PMPI_Barrier\",\"module\":\"libmpi.so.40\"},"

/* The stack of a rank that is at that line of main, below the frames in `inner`. */
static struct rank_stack stack_at(struct stacks *pool, const char *inner, int line) {
    auto_free char *folder = concat(choose_tmpdir(), "afterlog-test-XXXXXX", NULL);
    assert_non_null(mkdtemp(folder));
    auto_free char *path = concat(folder, "/" STACKS_FILE, NULL);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fprintf(file,
            "{\"threads\":[{\"tid\":1,\"frames\":[%s{\"function\":\"main\",\"file\":\"a.c\","
            "\"line\":%d,\"module\":\"a.out\"}]}]}",
            inner, line);
    fclose(file);
    auto_free char *problem = NULL;
    struct incident_facts facts = {.incident = &(struct incident){.path = folder}};
    static struct thread_cache *cache;
    cache = cache ? cache : thread_cache_new();
    struct rank_stack stack = rank_stack_read(&facts, pool, cache, &problem);
    unlink(path);
    rmdir(folder);
    assert_null(problem);
    return stack;
}

TEST(ranks_that_compute_in_one_function_share_a_place_but_keep_their_lines) {
    auto_stacks struct stacks *pool = stacks_new();
    struct rank_stack a = stack_at(pool, "", 40);
    struct rank_stack b = stack_at(pool, "", 50);
    assert_int_equal(a.key, b.key);
    assert_int_equal(a.thread.frames[0]->line, 40);
    assert_int_equal(b.thread.frames[0]->line, 50);
}

TEST(calls_on_neighbouring_lines_are_different_places) {
    auto_stacks struct stacks *pool = stacks_new();
    struct rank_stack middle = stack_at(pool, IN_MPI, 41);
    assert_true(middle.is_communicating);
    assert_string_equal(middle.thread.frames[0]->function, "MPI_Barrier");
    assert_ptr_equal(middle.thread.frames, stack_at(pool, IN_MPI, 41).thread.frames);
    assert_int_not_equal(middle.key, stack_at(pool, IN_MPI, 40).key);
    assert_int_not_equal(middle.key, stack_at(pool, IN_MPI, 42).key);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_that_compute_in_one_function_share_a_place_but_keep_their_lines),
        cmocka_unit_test(calls_on_neighbouring_lines_are_different_places),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
