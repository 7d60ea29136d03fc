/* Builds the content of incident.json. */
#pragma once

#include "collectord/model/json_values.h"
#include "collectord/worker/cause.h"
#include "shm/read/reader.h"
#include "shm/read/ring_reader.h"

/* Who and why. `pid` is 0 if the collector never saw the process; `evidence` may be NULL. */
json_t *summary_new(const char *id, const struct segment_header *header, pid_t pid,
                    const struct cause *cause, const struct evidence *evidence);

/* `is_child`: it only inherited its rank. */
void summary_set_launch(json_t *summary, const struct segment_header *header, bool is_child);
void summary_set_annotations(json_t *summary, const struct annotation *shared, size_t count);
void summary_set_records(json_t *summary, const struct segment_header *header, uint64_t records,
                         struct losses losses);
__attribute__((format(printf, 2, 3))) void summary_add_note(json_t *summary, const char *format,
                                                            ...);

/* The sites whose errors did not all save an incident. */
json_t *summary_repeated_errors(const struct segment_header *header);
