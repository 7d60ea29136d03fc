/* Copies what the program attached into an incident, and lists it in the summary. */
#pragma once

#include "collectord/worker/live.h"

/* `process` is NULL if it is gone or has moved on. */
void attachments_copy_regions(struct incident_files *files, const struct segment_header *header,
                              struct live_process *process);
void attachments_copy_output(struct incident_files *files, const struct segment_reader *reader,
                             uint32_t sequence);
