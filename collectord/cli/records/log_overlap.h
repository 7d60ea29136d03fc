/*
 * The incidents of one process hold many of the same records. Going from the newest to the oldest,
 * this finds the records of each that no later incident has. For each thread those come before its
 * seam, which is the thread's oldest record in the later incidents.
 */
#pragma once

#include "collectord/base/string_index.h"
#include "collectord/store/log_reader.h"
#include "collectord/store/reader.h"

/* The part of an incident's log that no later incident has. */
struct log_share {
    struct string_index tids;
    struct thread_share *threads;  /* by their number in `tids` */
    const struct log_share *later; /* of the next incident, or NULL */
};

/* `later` must outlive the share. */
void log_share_init(struct log_share *share, const struct incident *incident,
                    const struct log_share *later);
void log_share_done(struct log_share *share);

/* Whether the share holds the incident's next record. Call it once for each record, in order. */
bool log_share_takes(struct log_share *share, struct log_record *record);
