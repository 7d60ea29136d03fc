/* Finds the incidents in stores, and puts them in order. */
#pragma once

#include "collectord/store/reader.h"

struct catalog {
    struct incident *incidents;
    size_t count;
    size_t closed_folders;
    /* For speed, summaries may end after this key: one of `list`, or "executable". */
    const char *last_key;
    /* If set, catalog_add() calls it for what it does not enter. It may add incidents. */
    void (*on_file)(void *context, int folder, const char *path);
    void *context;
    bool unpacks_attachments; /* and whatever else an incident has in folders */
    FILE *spool;              /* see packed.h */
};

/* `path` is a store, a folder of stores, or one incident. Other users' private folders are passed
 * over. */
int catalog_add(struct catalog *catalog, const char *path);
/* Drops what two paths both lead to, and what `id_prefix` does not match. It may start with "UID/".
 */
void catalog_select(struct catalog *catalog, const char *id_prefix);
/* Drops those whose summary lacks `text`, without parsing any. */
void catalog_select_by_text(struct catalog *catalog, const char *text);
/* Loads every summary, and sorts oldest first, after the damaged ones. */
void catalog_load(struct catalog *catalog);
/* Then gives the last incident its whole summary. One that proves damaged moves to the front. */
void catalog_complete_newest(struct catalog *catalog);
void catalog_done(struct catalog *catalog);

/* Whose incidents a folder of this name holds, if `owner` owns it or the archive that it is in. */
uid_t user_of_folder(const char *name, uid_t owner);
