/*
 * The incidents of one process hold many of the same records. Going from the newest to the oldest,
 * this finds those of each that no later one has: for each thread, the ones before its seam.
 */
#pragma once

#include <jansson.h>

#include "collectord/store/log_reader.h"
#include "collectord/store/reader.h"

/*
 * `known` starts as an empty object, and carries what the later incidents have. Returns the
 * incident's share of the records, which is an empty object if it has nothing to add.
 */
json_t *log_overlap_share(json_t *known, const struct incident *incident);

/* For each of that incident's records in turn, which uses the share up. */
bool log_share_takes(json_t *share, struct log_record *record);
