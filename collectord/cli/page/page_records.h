/* Chooses the records that a job's page holds, within a budget that no job's size exceeds. */
#pragma once

#include <jansson.h>

#include "collectord/analysis/verdict.h"

/*
 * An array of {rank, total, damaged, records: [[time, level, tid, component, place, message]]}.
 * Times are nanoseconds after `origin_ns`. `focus` is the incident that gets most, or NULL.
 */
json_t *page_records(const struct verdict *verdict, const struct incident_facts *focus,
                     int64_t origin_ns);
