#include "collectord/retention/store_index.h"
#include "collectord/base/memory.h"

const char *const limit_names[LIMIT_COUNT] = {
    [LIMIT_AGE] = "max_age",
    [LIMIT_SIZE_PER_USER] = "max_size_per_user",
    [LIMIT_INCIDENTS] = "max_incidents",
    [LIMIT_SIZE] = "max_size",
    [LIMIT_FREE] = "keep_free",
};

void store_index_init(struct store_index *store) {
    *store = (struct store_index){.free_bytes = UINT64_MAX};
}

void store_index_done(struct store_index *store) {
    for (size_t i = 0; i < store->count; i++) {
        free(store->users[i]->entries);
        free(store->users[i]);
    }
    free(store->users);
    store_index_init(store);
}

struct user_index *store_index_of_user(struct store_index *store, uid_t uid) {
    for (size_t i = 0; i < store->count; i++)
        if (store->users[i]->uid == uid)
            return store->users[i];
    struct user_index *user = xcalloc(1, sizeof *user);
    user->uid = uid;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers */
    return *array_push(store->users, store->count) = user;
}

struct usage user_index_usage(const struct user_index *user) {
    struct usage usage = {0};
    for (size_t i = 0; i < user->count; i++) {
        usage.count += !user->entries[i].promised;
        usage.size += user->entries[i].promised ? 0 : user->entries[i].info.size;
    }
    return usage;
}

struct usage store_index_usage(const struct store_index *store) {
    struct usage total = {0};
    for (size_t i = 0; i < store->count; i++) {
        struct usage usage = user_index_usage(store->users[i]);
        total.count += usage.count;
        total.size += usage.size;
    }
    return total;
}

/* An entry starts with its incident_info, so this compares either. */
static int compare_ages(const void *left, const void *right) {
    const struct incident_info *a = left;
    const struct incident_info *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return strcmp(a->id, b->id);
}

struct entry *user_index_find(const struct user_index *user, const struct incident_info *info) {
    return user->count
               ? bsearch(info, user->entries, user->count, sizeof *user->entries, compare_ages)
               : NULL;
}

struct entry *user_index_add(struct user_index *user, const struct incident_info *info) {
    struct entry *entry = user_index_find(user, info);
    if (entry)
        return entry;
    entry = array_push(user->entries, user->count);
    for (; entry > user->entries && compare_ages(entry - 1, info) > 0; entry--)
        entry[0] = entry[-1];
    *entry = (struct entry){.info = *info};
    return entry;
}

void user_index_drop(struct user_index *user, struct entry *entry) {
    size_t after = (size_t)(user->entries + --user->count - entry);
    memmove(entry, entry + 1, after * sizeof *entry);
}

void store_index_note_stored(struct store_index *store, struct user_index *user,
                             struct entry *entry) {
    entry->promised = false;
    entry->recent = true;
    user->growth += entry->info.size;
    if (store->free_bytes != UINT64_MAX)
        store->free_bytes -= min_size(store->free_bytes, entry->info.size);
}

void store_index_note_removed(struct store_index *store, struct user_index *user,
                              struct entry *entry) {
    user->growth -= min_size(user->growth, entry->info.size);
    if (store->free_bytes != UINT64_MAX)
        store->free_bytes += entry->info.size;
    user_index_drop(user, entry);
}

void user_index_replace(struct user_index *user, const struct incident_info *listed, size_t count) {
    auto_free struct entry *old = user->entries;
    size_t old_count = user->count;
    user->entries = NULL;
    user->count = 0;
    for (size_t i = 0; i < count; i++)
        array_push(user->entries, user->count)->info = listed[i];
    if (count)
        qsort(user->entries, count, sizeof *user->entries, compare_ages);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].promised || old[i].recent)
            user_index_add(user, &old[i].info)->promised = old[i].promised;
}
