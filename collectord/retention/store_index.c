#include "collectord/retention/store_index.h"
#include "collectord/base/memory.h"

const char *const limit_names[LIMIT_COUNT] = {
    [LIMIT_AGE] = "max_age",
    [LIMIT_SIZE_PER_USER] = "max_size_per_user",
    [LIMIT_INCIDENTS] = "max_incidents",
    [LIMIT_SIZE] = "max_size",
    [LIMIT_FREE] = "keep_free",
};

void store_index_init(struct store_index *store_index) {
    *store_index = (struct store_index){.free_bytes = UINT64_MAX};
}

void store_index_done(struct store_index *store_index) {
    for (size_t i = 0; i < store_index->count; i++) {
        free(store_index->user_indexs[i]->entries);
        free(store_index->user_indexs[i]);
    }
    free(store_index->user_indexs);
    store_index_init(store_index);
}

struct user_index *store_index_of_user(struct store_index *store_index, uid_t uid) {
    for (size_t i = 0; i < store_index->count; i++)
        if (store_index->user_indexs[i]->uid == uid)
            return store_index->user_indexs[i];
    struct user_index *user_index = xcalloc(1, sizeof *user_index);
    user_index->uid = uid;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers */
    return *array_push(store_index->user_indexs, store_index->count) = user_index;
}

struct usage user_index_usage(const struct user_index *user_index) {
    struct usage usage = {0};
    for (size_t i = 0; i < user_index->count; i++) {
        usage.count += !user_index->entries[i].promised;
        usage.size += user_index->entries[i].promised ? 0 : user_index->entries[i].info.size;
    }
    return usage;
}

struct usage store_index_usage(const struct store_index *store_index) {
    struct usage total = {0};
    for (size_t i = 0; i < store_index->count; i++) {
        struct usage usage = user_index_usage(store_index->user_indexs[i]);
        total.count += usage.count;
        total.size += usage.size;
    }
    return total;
}

/* An entry starts with its holding, so this compares either. */
static int compare_ages(const void *left, const void *right) {
    const struct incident_info *a = left;
    const struct incident_info *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return strcmp(a->id, b->id);
}

struct entry *user_index_find(const struct user_index *user_index,
                              const struct incident_info *info) {
    return user_index->count ? bsearch(info, user_index->entries, user_index->count,
                                       sizeof *user_index->entries, compare_ages)
                             : NULL;
}

struct entry *user_index_add(struct user_index *user_index, const struct incident_info *info) {
    struct entry *entry = user_index_find(user_index, info);
    if (entry)
        return entry;
    entry = array_push(user_index->entries, user_index->count);
    for (; entry > user_index->entries && compare_ages(entry - 1, info) > 0; entry--)
        entry[0] = entry[-1];
    *entry = (struct entry){.info = *info};
    return entry;
}

void user_index_drop(struct user_index *user_index, struct entry *entry) {
    size_t after = (size_t)(user_index->entries + --user_index->count - entry);
    memmove(entry, entry + 1, after * sizeof *entry);
}

void store_index_note_stored(struct store_index *store_index, struct user_index *user_index,
                             struct entry *entry) {
    entry->promised = false;
    entry->recent = true;
    user_index->growth += entry->info.size;
    if (store_index->free_bytes != UINT64_MAX)
        store_index->free_bytes -= min_size(store_index->free_bytes, entry->info.size);
}

void store_index_note_removed(struct store_index *store_index, struct user_index *user_index,
                              struct entry *entry) {
    user_index->growth -= min_size(user_index->growth, entry->info.size);
    if (store_index->free_bytes != UINT64_MAX)
        store_index->free_bytes += entry->info.size;
    user_index_drop(user_index, entry);
}

void user_index_replace(struct user_index *user_index, const struct incident_info *listed,
                        size_t count) {
    auto_free struct entry *old = user_index->entries;
    size_t old_count = user_index->count;
    user_index->entries = NULL;
    user_index->count = 0;
    for (size_t i = 0; i < count; i++)
        array_push(user_index->entries, user_index->count)->info = listed[i];
    if (count)
        qsort(user_index->entries, count, sizeof *user_index->entries, compare_ages);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].promised || old[i].recent)
            user_index_add(user_index, &old[i].info)->promised = old[i].promised;
}
