/* Builds the content of incident.json. */
#pragma once

#include "collectord/model/json_values.h"
#include "collectord/worker/capture.h"
#include "shm/read/reader.h"
#include "shm/read/ring_reader.h"

/* Who and why. */
json_t *summary_new(const struct work *work, const struct capture_request *request);

void summary_set_records(json_t *summary, const struct segment_header *header, uint64_t records,
                         struct losses losses);
__attribute__((format(printf, 2, 3))) void summary_add_note(json_t *summary, const char *format,
                                                            ...);

/* The sites whose errors did not all save an incident. */
json_t *summary_repeated_errors(const struct segment_header *header);
