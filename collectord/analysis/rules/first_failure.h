/* Finds the rank that failed first: on one host by time, and between hosts by the kind of cause. */
#pragma once

#include "collectord/analysis/verdict.h"

/* Sets the cause and the suspects, and what is shown of each rank that failed. */
void verdict_find_first_failure(struct verdict *verdict);
/* Then gives the other known ranks their state. */
void verdict_mark_consequences(struct verdict *verdict);

/* True if a rank has ended in a way that nothing outside it brings about. */
bool job_has_fault(const struct job *job);

/* The others then wait for a rank that has failed already. */
bool verdict_has_failure_before(const struct verdict *verdict, const struct incident_facts *hang);
