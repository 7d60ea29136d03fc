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
    void (*on_file)(void *context, const char *path);
    void *context;
    bool unpacks_attachments; /* and whatever else an incident has in folders */
    FILE *spool;              /* see packed.h */
};

/* `path` is a store, a folder of stores, or one incident. Other users' private folders are passed
 * over. */
int catalog_add(struct catalog *catalog, const char *path);
/* The same for many, side by side. Those that cannot be read are passed over. */
void catalog_add_all(struct catalog *catalog, char *const *paths, size_t count);
/* Drops what two paths both lead to, and what `id_prefix` does not match. It may start with "UID/".
 */
void catalog_select(struct catalog *catalog, const char *id_prefix);
/* Drops those whose summary lacks `text`, without parsing any. `name` is the part of it that
 * job_tag_has_name() knows, which saves opening most. */
void catalog_select_by_text(struct catalog *catalog, const char *name, const char *text);
/* Drops those that the indexes show to be unrelated to that job, or with NULL to the newest. */
void catalog_select_job(struct catalog *catalog, const char *name);
/* Drops those that `is_kept` does not mark. */
void catalog_keep(struct catalog *catalog, const bool *is_kept);
/* Loads every summary, and sorts oldest first, after the damaged ones. */
void catalog_load(struct catalog *catalog);
/* Then gives the last incident its whole summary. One that proves damaged moves to the front. */
void catalog_complete_newest(struct catalog *catalog);
void catalog_done(struct catalog *catalog);

/* Whose incidents a folder of this name holds, if `owner` owns it or the archive that it is in. */
uid_t user_of_folder(const char *name, uid_t owner);
