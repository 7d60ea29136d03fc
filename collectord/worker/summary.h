/* The part of an incident's summary that comes from no source: who, and why. */
#pragma once

#include "collectord/model/summary.h"
#include "shm/format/segment.h"

struct capture_request;
struct work;

struct summary *summary_new(const struct work *work, const struct capture_request *request);

/* Sets `repeated_errors` to the sites whose errors did not all save an incident. */
void summary_set_repeated_errors(struct summary *summary, const struct segment_header *header);
bool has_repeated_errors(const struct segment_header *header);
