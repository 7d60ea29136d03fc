/* A job on a real one-node Slurm. */
#include "tests/support/rig.h"

#define NOBODY 65534

static const json_t *incident_of_rank(const json_t *list, int rank) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (member_integer(json_array_get(list, i), "rank") == rank)
            return incident_at(list, i);
    fail_msg("no rank %d in %s", rank, as_text(list));
    return NULL;
}

TEST(tasks_with_a_private_tmp_and_shm_are_saved_with_job_rank_and_symbols) {
    skip_unless_root();
    skip_unless(has_command("slurmd"), "Slurm is not installed");
    shell("cp $BUILD/programs/deaths-static .; touch /dev/shm/outside; cat >task <<'END'\n"
          "test ! -e /dev/shm/outside\n"
          "cp /run/afterlog/deaths-static /tmp/solver-$SLURM_PROCID\n"
          "case $SLURM_PROCID in\n"
          "0) echo $SLURM_JOB_ID; exec /tmp/solver-0 raises 9 ;;\n"
          "1) exec /tmp/solver-1 threads segv </dev/null >/dev/null ;;\n"
          "esac\n"
          "END");
    start_collector();
    const struct process *job =
        run("unshare --net --mount --uts --pid --kill-child --mount-proc $SOURCE/tests/heavy/slurm "
            "setpriv --reuid %d --regid %d --clear-groups srun -n 2 sh -e /run/afterlog/task",
            NOBODY, NOBODY);
    assert_contains(job->err.text, "task 0: Killed");
    assert_contains(job->err.text, "task 1: Segmentation fault");
    await_text(rig.collector, &rig.collector->err, ": killed, ");
    await_text(rig.collector, &rig.collector->err, ": crash, ");

    const json_t *list = incidents();
    assert_int_equal(json_array_size(list), 2);
    for (int rank = 0; rank < 2; rank++) {
        const json_t *incident = incident_of_rank(list, rank);
        assert_member(incident, "reason", rank ? "crash" : "killed");
        assert_string_equal(format("%s\n", member_text(incident, "job")), job->out.text);
        assert_number(incident, "uid", NOBODY);
        assert_numbered_records(incident, 1000);
    }
    const json_t *crash = incident_of_rank(list, 1);
    assert_faulted_at(crash, "write_nowhere", "scenario.h", "segv");
    assert_non_null(frame_in_any_thread(crash, "idle_worker"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(tasks_with_a_private_tmp_and_shm_are_saved_with_job_rank_and_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
