/* A store's incidents by user, in memory, so that storing one never needs a walk of the store. */
#pragma once

#include "collectord/store/incident_info.h"

enum limit {
    LIMIT_NONE,
    LIMIT_AGE,
    LIMIT_SIZE_PER_USER,
    LIMIT_INCIDENTS,
    LIMIT_SIZE,
    LIMIT_FREE,
    LIMIT_COUNT,
};

/* Their keys in the settings. */
extern const char *const limit_names[LIMIT_COUNT];

struct usage {
    uint64_t count;
    uint64_t size;
};

struct entry {
    struct incident_info info;
    uint8_t evicted_for; /* the limit that it is to be removed for */
    bool promised;       /* a worker is still writing it */
    bool recent;         /* it may be missing from a listing that is under way */
};

struct user_index {
    uid_t uid;
    struct entry *entries; /* oldest first */
    size_t count;
    uint64_t growth; /* bytes stored since keep_free could last be met */
    bool stuck;      /* nothing can be removed for now */
};

struct store_index {
    struct user_index **users;
    size_t count;
    uint64_t free_bytes;       /* UINT64_MAX: unknown */
    uint64_t unreleased_bytes; /* deleted for keep_free, but still held, as by a snapshot */
};

void store_index_init(struct store_index *store);
void store_index_done(struct store_index *store);

/* Adds one if need be. The pointer stays valid. */
struct user_index *store_index_of_user(struct store_index *store, uid_t uid);
/* Of what is on disk. */
struct usage user_index_usage(const struct user_index *user);
struct usage store_index_usage(const struct store_index *store);

/* NULL if it is not there. The pointer lasts until the user's index changes. */
struct entry *user_index_find(const struct user_index *user, const struct incident_info *info);
/* Or returns the entry that is there. */
struct entry *user_index_add(struct user_index *user, const struct incident_info *info);
void user_index_drop(struct user_index *user, struct entry *entry);

/* These also update the free space and the user's growth. The second drops the entry. */
void store_index_note_stored(struct store_index *store, struct user_index *user,
                             struct entry *entry);
void store_index_note_removed(struct store_index *store, struct user_index *user,
                              struct entry *entry);

static inline bool entry_is_evictable(const struct user_index *user, const struct entry *entry) {
    return !user->stuck && !entry->info.kept && !entry->promised && !entry->evicted_for;
}

/* Takes a listing of the folder in place of all entries but the promised and recent ones. */
void user_index_replace(struct user_index *user, const struct incident_info *listed, size_t count);
