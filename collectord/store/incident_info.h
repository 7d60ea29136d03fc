/* What retention knows of one stored incident, and how one is kept or removed. */
#pragma once

#include "collectord/model/reason.h"
#include "collectord/store/writer.h"
#include "shm/format/names.h"

/* So that no sum of sizes overflows, whatever a user puts in their folder. */
#define INCIDENT_SIZE_MAX (UINT64_C(1) << 36)

/* Removing it failed, so looking at it again would not show why it stays. */
#define KEPT_BY_FAILURE 2

struct incident_info {
    char id[INCIDENT_ID_SIZE];
    uint8_t severity;
    uint8_t kept; /* true, or KEPT_BY_FAILURE */
    int64_t time_ns;
    uint64_t size;      /* each file and folder in whole blocks of 4 KiB */
    uint64_t job;       /* a hash; 0: none */
    uint64_t signature; /* a hash, equal for incidents that repeat each other */
};

struct incident_info incident_info_of_draft(const char *id, const struct draft *draft);

/* False if `id` in a user's folder is not an incident. A file that we did not write keeps it, and
 * so does making its folder read-only. */
bool incident_info_read(int folder, const char *id, struct incident_info *out);

/* Whole or not at all. -ENOTEMPTY if it is kept, unless by no file and `even_if_marked`. */
int incident_info_remove(int folder, const char *id, bool even_if_marked);
int incident_info_mark_kept(int folder, const char *id, bool kept);
