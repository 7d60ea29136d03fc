/* A store's incidents by user, in memory, so that storing one never needs a walk of the store. */
#pragma once

#include "collectord/retention/holding.h"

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
    struct holding holding;
    uint8_t doomed_by; /* the limit that it is to be removed for */
    bool promised;     /* a worker is still writing it */
    bool recent;       /* it may be missing from a listing that is under way */
};

struct holder {
    uid_t uid;
    struct entry *entries; /* oldest first */
    size_t count;
    uint64_t growth; /* bytes stored since keep_free could last be met */
    bool stuck;      /* nothing can be removed for now */
};

struct ledger {
    struct holder **holders;
    size_t count;
    uint64_t free_bytes;       /* UINT64_MAX: unknown */
    uint64_t unreleased_bytes; /* deleted for keep_free, but still held, as by a snapshot */
};

void ledger_init(struct ledger *ledger);
void ledger_done(struct ledger *ledger);

/* Adds one if need be. The pointer stays valid. */
struct holder *ledger_holder(struct ledger *ledger, uid_t uid);
/* Of what is on disk. */
struct usage holder_usage(const struct holder *holder);
struct usage ledger_usage(const struct ledger *ledger);

/* NULL if it is not there. The pointer lasts until the holder changes. */
struct entry *holder_find(const struct holder *holder, const struct holding *holding);
/* Or returns the entry that is there. */
struct entry *holder_add(struct holder *holder, const struct holding *holding);
void holder_drop(struct holder *holder, struct entry *entry);

/* These also update the free space and the holder's growth. The second drops the entry. */
void ledger_note_stored(struct ledger *ledger, struct holder *holder, struct entry *entry);
void ledger_note_removed(struct ledger *ledger, struct holder *holder, struct entry *entry);

static inline bool entry_is_evictable(const struct holder *holder, const struct entry *entry) {
    return !holder->stuck && !entry->holding.kept && !entry->promised && !entry->doomed_by;
}

/* Takes a listing of the folder in place of all entries but the promised and recent ones. */
void holder_replace(struct holder *holder, const struct holding *listed, size_t count);
