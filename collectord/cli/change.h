/* Changes a stored incident as the user whose folder holds it. */
#pragma once

#include "collectord/cli/stores.h"

enum change {
    CHANGE_REMOVE,
    CHANGE_KEEP,
    CHANGE_RELEASE,
};

/* Says what is wrong when it returns false. */
bool change_incident(const struct incident *incident, enum change change);

/* Changes each of `ids`, and then tells the collector. Returns the exit code. */
int change_incidents(const struct stores *stores, char **ids, enum change change);
