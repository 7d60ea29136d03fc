/* Keeps the last records of a stream. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "collectord/store/log_reader.h"

struct kept_record {
    struct log_record record;
    uint64_t position; /* in the stream */
    char *storage;
    size_t storage_size;
};

/* Copies the record into `storage`, which the caller frees. */
void kept_record_set(struct kept_record *kept, const struct log_record *record);

struct last_records {
    struct kept_record *slots;
    size_t slot_count;
    size_t limit;
    uint64_t added;
};

void last_records_add(struct last_records *last, const struct log_record *record,
                      uint64_t position);
/* Oldest first, from 0 to slot_count. */
const struct kept_record *last_records_get(const struct last_records *last, size_t index);
void last_records_done(struct last_records *last);
