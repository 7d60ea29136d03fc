#include "collectord/retention/ledger.h"
#include "collectord/base/memory.h"

const char *const limit_names[LIMIT_COUNT] = {
    [LIMIT_AGE] = "max_age",
    [LIMIT_SIZE_PER_USER] = "max_size_per_user",
    [LIMIT_INCIDENTS] = "max_incidents",
    [LIMIT_SIZE] = "max_size",
    [LIMIT_FREE] = "keep_free",
};

void ledger_init(struct ledger *ledger) {
    *ledger = (struct ledger){.free_bytes = UINT64_MAX};
}

void ledger_done(struct ledger *ledger) {
    for (size_t i = 0; i < ledger->count; i++) {
        free(ledger->holders[i]->entries);
        free(ledger->holders[i]);
    }
    free(ledger->holders);
    ledger_init(ledger);
}

struct holder *ledger_holder(struct ledger *ledger, uid_t uid) {
    for (size_t i = 0; i < ledger->count; i++)
        if (ledger->holders[i]->uid == uid)
            return ledger->holders[i];
    struct holder *holder = xcalloc(1, sizeof *holder);
    holder->uid = uid;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers */
    return *array_push(ledger->holders, ledger->count) = holder;
}

struct usage holder_usage(const struct holder *holder) {
    struct usage usage = {0};
    for (size_t i = 0; i < holder->count; i++) {
        usage.count += !holder->entries[i].promised;
        usage.size += holder->entries[i].promised ? 0 : holder->entries[i].holding.size;
    }
    return usage;
}

struct usage ledger_usage(const struct ledger *ledger) {
    struct usage total = {0};
    for (size_t i = 0; i < ledger->count; i++) {
        struct usage usage = holder_usage(ledger->holders[i]);
        total.count += usage.count;
        total.size += usage.size;
    }
    return total;
}

/* An entry starts with its holding, so this compares either. */
static int compare_ages(const void *left, const void *right) {
    const struct holding *a = left;
    const struct holding *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return strcmp(a->id, b->id);
}

struct entry *holder_find(const struct holder *holder, const struct holding *holding) {
    return holder->count ? bsearch(holding, holder->entries, holder->count, sizeof *holder->entries,
                                   compare_ages)
                         : NULL;
}

struct entry *holder_add(struct holder *holder, const struct holding *holding) {
    struct entry *entry = holder_find(holder, holding);
    if (entry)
        return entry;
    entry = array_push(holder->entries, holder->count);
    for (; entry > holder->entries && compare_ages(entry - 1, holding) > 0; entry--)
        entry[0] = entry[-1];
    *entry = (struct entry){.holding = *holding};
    return entry;
}

void holder_drop(struct holder *holder, struct entry *entry) {
    size_t after = (size_t)(holder->entries + --holder->count - entry);
    memmove(entry, entry + 1, after * sizeof *entry);
}

void ledger_note_stored(struct ledger *ledger, struct holder *holder, struct entry *entry) {
    entry->promised = false;
    entry->recent = true;
    holder->growth += entry->holding.size;
    if (ledger->free_bytes != UINT64_MAX)
        ledger->free_bytes -= min_size(ledger->free_bytes, entry->holding.size);
}

void ledger_note_removed(struct ledger *ledger, struct holder *holder, struct entry *entry) {
    holder->growth -= min_size(holder->growth, entry->holding.size);
    if (ledger->free_bytes != UINT64_MAX)
        ledger->free_bytes += entry->holding.size;
    holder_drop(holder, entry);
}

void holder_replace(struct holder *holder, const struct holding *listed, size_t count) {
    auto_free struct entry *old = holder->entries;
    size_t old_count = holder->count;
    holder->entries = NULL;
    holder->count = 0;
    for (size_t i = 0; i < count; i++)
        array_push(holder->entries, holder->count)->holding = listed[i];
    if (count)
        qsort(holder->entries, count, sizeof *holder->entries, compare_ages);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].promised || old[i].recent)
            holder_add(holder, &old[i].holding)->promised = old[i].promised;
}
