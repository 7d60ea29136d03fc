#include "collectord/cli/records/last_records.h"

#include "collectord/base/memory.h"

void kept_record_set(struct kept_record *kept, const struct log_record *record) {
    size_t size = 0;
    for (size_t i = 0; i < LOG_FIELD_COUNT; i++)
        size += strlen(record->fields[i]) + 1;
    if (size > kept->storage_size)
        kept->storage = xrealloc(kept->storage, kept->storage_size = size);
    char *next = kept->storage;
    for (size_t i = 0; i < LOG_FIELD_COUNT; i++) {
        kept->record.fields[i] = next;
        next = stpcpy(next, record->fields[i]) + 1;
    }
}

void last_records_add(struct last_records *last, const struct log_record *record,
                      uint64_t position) {
    if (!last->limit)
        return;
    if (last->slot_count < last->limit)
        array_push(last->slots, last->slot_count);
    struct kept_record *kept = &last->slots[last->added++ % last->limit];
    kept_record_set(kept, record);
    kept->position = position;
}

const struct kept_record *last_records_get(const struct last_records *last, size_t index) {
    return &last->slots[(last->added - last->slot_count + index) % last->limit];
}

void last_records_done(struct last_records *last) {
    for (size_t i = 0; i < last->slot_count; i++)
        free(last->slots[i].storage);
    free(last->slots);
    *last = (struct last_records){0};
}
