/* Changes a stored incident as the user whose folder holds it. */
#pragma once

#include "collectord/cli/stores.h"

enum change {
    CHANGE_REMOVE,
    CHANGE_KEEP,
    CHANGE_RELEASE,
    CHANGE_STACKS,
};

/* These say what is wrong when they return false. The first is for all but CHANGE_STACKS. */
bool change_incident(const struct incident *incident, enum change change);
bool change_stacks(const struct incident *incident, const struct stacks *stacks);

/* Changes each of `ids`, and then tells the collector. Returns the exit code. */
int change_incidents(const struct stores *stores, char **ids, enum change change);
