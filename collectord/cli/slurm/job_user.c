/* Root does nothing for a job but as its user, so it follows no path of theirs, and may be
 * squashed. */
#include <stdlib.h>

#include "collectord/cli/slurm/slurm.h"
#include "shm/job/launch.h"

static bool parse_id(const char *name, uint32_t *id) {
    const char *text = variable(name);
    char *end = NULL;
    unsigned long value = text ? strtoul(text, &end, 10) : 0;
    *id = (uint32_t)value;
    return text && !*end && value < UINT32_MAX;
}

bool slurm_job_user(struct identity *user) {
    *user = (struct identity){0};
    return parse_id("SLURM_JOB_UID", &user->uid) && parse_id("SLURM_JOB_GID", &user->gid);
}

bool slurm_become(struct identity user) {
    identity_add_account_groups(&user);
    unsetenv("HOME");
    unsetenv("XDG_STATE_HOME");
    bool has_changed = identity_assume(&user) == 0;
    identity_done(&user);
    return has_changed;
}
