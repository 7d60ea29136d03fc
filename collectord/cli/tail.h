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

struct tail {
    struct kept_record *slots;
    size_t slot_count;
    size_t limit;
    uint64_t added;
};

void tail_add(struct tail *tail, const struct log_record *record, uint64_t position);
/* Oldest first, from 0 to slot_count. */
const struct kept_record *tail_get(const struct tail *tail, size_t index);
void tail_done(struct tail *tail);
