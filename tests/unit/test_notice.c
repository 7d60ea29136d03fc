/* What the journal is told of an incident. */
#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/worker/notice.h"
#include "tests/support/check.h"

static bool is_clean_exit(const char *summary_text) {
    json_auto_t *json = json_loads(summary_text, 0, NULL);
    assert_non_null(json);
    auto_summary struct summary *summary = xmalloc(sizeof *summary);
    record_decode(&summary_record, json, summary);
    struct notice notice;
    notice_init(&notice, summary, NULL);
    return notice.is_clean_exit;
}

TEST(only_an_exit_with_code_0_is_clean) {
    assert_true(is_clean_exit("{\"reason\": \"exit\", \"exit_code\": 0, \"mpi_abort\": null}"));
    assert_false(is_clean_exit("{\"reason\": \"exit\", \"exit_code\": 1}"));
    assert_false(is_clean_exit("{\"reason\": \"exit\", \"exit_code\": null}"));
    assert_false(is_clean_exit("{\"reason\": \"crash\", \"exit_code\": 0}"));
}

TEST(an_mpi_abort_whose_code_ends_as_0_is_no_clean_exit) {
    assert_false(is_clean_exit("{\"reason\": \"exit\", \"exit_code\": 0, \"mpi_abort\": 0}"));
    assert_false(is_clean_exit("{\"reason\": \"exit\", \"exit_code\": 0, \"mpi_abort\": 256}"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_exit_with_code_0_is_clean),
        cmocka_unit_test(an_mpi_abort_whose_code_ends_as_0_is_no_clean_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
