#include "collectord/cli/tail.h"

#include "collectord/store/support.h"

void tail_add(struct tail *tail, const struct log_record *record, uint64_t position) {
    if (!tail->limit)
        return;
    if (tail->slot_count < tail->limit)
        array_push(tail->slots, tail->slot_count);
    struct kept_record *kept = &tail->slots[tail->added++ % tail->limit];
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
    kept->position = position;
}

const struct kept_record *tail_get(const struct tail *tail, size_t index) {
    return &tail->slots[(tail->added - tail->slot_count + index) % tail->limit];
}

void tail_done(struct tail *tail) {
    for (size_t i = 0; i < tail->slot_count; i++)
        free(tail->slots[i].storage);
    free(tail->slots);
    *tail = (struct tail){0};
}
