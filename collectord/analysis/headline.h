/* A verdict in one sentence. The caller frees it. */
#pragma once

#include "collectord/analysis/groups.h"

/* How and where the likeliest suspect failed. It must have an incident. */
char *headline_of_failure(const struct finding *finding);
/* Where the groups of ranks are. */
char *headline_of_places(const struct finding *finding, const struct rank_group *groups,
                         size_t count);
