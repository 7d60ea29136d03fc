/* Chooses the records that a job's page holds, within a budget that no job's size exceeds. */
#pragma once

#include <jansson.h>

#include "collectord/analysis/verdict.h"

/*
 * For each rank with incidents, {rank, total, later_left_out, damaged, records}. A record is
 * [time, level, tid, component, place, message], and its time is nanoseconds after `origin_ns`, the
 * time of the failure. The rank of `focus`, which may be NULL, gets most.
 */
json_t *page_records(const struct verdict *verdict, const struct incident_facts *focus,
                     int64_t origin_ns);
