/*
 * The jobs that a user has running on this host, as one file in their folder of the store. It holds
 * the incident that each job is to get if the node goes down, which takes the shared memory along.
 */
#pragma once

#include "collectord/model/summary.h"

struct running_list {
    const char *boot; /* differs after each start of the node */
    struct summary **jobs;
    size_t count; /* 0 removes the file */
};

/*
 * Replaces the file, durably. If an earlier boot left it, its jobs are first stored as incidents
 * and passed to `on_lost`. Returns 0 or a negative errno.
 */
int running_list_replace(int folder, const struct running_list *list,
                         void (*on_lost)(const struct summary *job));
