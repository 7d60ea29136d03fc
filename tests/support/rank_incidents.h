/* Picks incidents of a job out of the rig's store. */
#pragma once

#include "tests/support/rig.h"

/* `dump --job` finds every job of that name on the machine, also another test's. */
static inline const char *own_job(void) {
    return format("9%d", getpid());
}

/* Whole, with its threads. There must be exactly one for these `afterlog list` matches. */
static inline const json_t *incident_with(const char *matches) {
    incidents();
    const json_t *list = json_lines(shell("afterlog list --json --dir store %s", matches));
    if (json_array_size(list) != 1)
        fail_msg("not one incident with %s:\n%s", matches, shell("afterlog list --dir store"));
    return incident_at(list, 0);
}

static inline const json_t *launch_of(const json_t *incident) {
    return json_object_get(incident, "launch");
}

/* It has left `library`, such as "mpi", while its peers needed it. */
static inline void assert_left_early(const json_t *incident, const char *library, int code) {
    assert_member(incident, "reason", "exit");
    assert_number(incident, "exit_code", code);
    assert_true(member_is_set(incident, "early_exit"));
    assert_member(launch_of(incident), "joined", library);
    assert_member(incident, "role", "main");
}
