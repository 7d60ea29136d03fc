/* What `afterlog run` prints when its command has failed. */
#pragma once

#include "collectord/analysis/failure.h"
#include "collectord/cli/stores.h"
#include "shm/job/launch.h"

struct run_report {
    const char *token;
    struct stores stores;
    const char *named_store;       /* for hints; may be NULL */
    const struct placement *place; /* of `run` itself, which may be a rank */
    /* If set, it is asked first. `is_whole`: no rank is unknown, or no store is out of reach. */
    bool (*may_print)(const struct failure *failure, bool is_whole);
};

/* False if the run has left no incident. Of a job's many runs, only one prints. */
bool run_report_print(const struct run_report *report);
