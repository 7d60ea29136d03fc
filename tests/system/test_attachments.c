/* State that a program attaches to its incidents. */
#include <signal.h>

#include "tests/support/rig.h"

/* Each as "NAME=CONTENT;". */
static const char *attachments_of(const json_t *incident) {
    return shell("cd store/*/%s/attachments; for name in *; do printf '%%s=%%s;' $name \"$(cat "
                 "$name)\"; done",
                 member_text(incident, "id"));
}

#define BATCH "batch.bin=the batch at last.;"
#define STATE "state.txt=state of the solver;"

TEST(regions_and_the_callbacks_output_are_stored_at_a_crash) {
    assert_died_of(run("afterlog run --dir store -- attaches crashes"), SIGSEGV);
    assert_string_equal(attachments_of(only_incident()), BATCH STATE);
    assert_contains(shell("afterlog show --dir store"), "/attachments/batch.bin (18 bytes)");
    assert_int_equal(count_in(shell("afterlog log --dir store"), "\n"), 1000);
}

TEST(they_are_stored_at_a_dump_and_the_program_sees_nothing_of_it) {
    assert_exited(run("afterlog run --dir store -- attaches dumps"), 0);
    assert_string_equal(attachments_of(only_incident()), BATCH STATE);
}

TEST(a_callback_that_crashes_or_hangs_costs_only_its_attachment) {
    static const char *const cases[][2] = {{"crashes crash", "the callback crashed"},
                                           {"crashes hang", "did not return in time"},
                                           {"dumps crash", "the callback crashed"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_status(run("afterlog run --dir store -- attaches %s", cases[i][0]),
                      cases[i][0][0] == 'c' ? SIGSEGV : 0);
        const json_t *incident = incident_at(incidents(), i);
        assert_string_equal(attachments_of(incident), BATCH);
        assert_contains(as_text(json_object_get(incident, "attachments")), cases[i][1]);
        assert_numbered_records(incident, 1000);
        assert_non_null(frame_in(faulting_thread(incident), "main"));
    }
}

TEST(an_unmapped_region_and_a_withdrawn_callback_are_left_out) {
    struct process *process =
        await_ready(start("afterlog run --dir store -- sh -c 'echo $$; exec attaches waits'"));
    shell("afterlog dump %ld", strtol(process->out.text, NULL, 10));
    finish(process);
    const json_t *list = incidents();
    assert_string_equal(attachments_of(incident_at(list, 0)), BATCH);
    assert_contains(as_text(json_object_get(incident_at(list, 0), "attachments")),
                    "its memory could not be read");
    assert_lacks(attachments_of(incident_at(list, 1)), "state.txt");
}

TEST(the_callbacks_output_waits_for_a_collector) {
    assert_died_of(run("attaches crashes"), SIGSEGV);
    start_collector();
    const json_t *incident = only_incident();
    assert_string_equal(attachments_of(incident), STATE);
    assert_contains(as_text(json_object_get(incident, "attachments")),
                    "did not reach the process in time");
}

TEST(names_counts_and_sizes_are_limited) {
    assert_exited(run("attaches oversteps"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(regions_and_the_callbacks_output_are_stored_at_a_crash),
        RIGGED(they_are_stored_at_a_dump_and_the_program_sees_nothing_of_it),
        RIGGED(a_callback_that_crashes_or_hangs_costs_only_its_attachment),
        RIGGED(an_unmapped_region_and_a_withdrawn_callback_are_left_out),
        RIGGED(the_callbacks_output_waits_for_a_collector),
        RIGGED(names_counts_and_sizes_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
