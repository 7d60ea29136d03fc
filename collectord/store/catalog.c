#include "collectord/store/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <libiberty/hashtab.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/parallel.h"
#include "collectord/model/format.h"
#include "shm/format/names.h"

/* A folder of stores, a store, a user's folder. */
#define FOLDER_LEVELS 3

/* A copy of a store belongs to whoever made it, and only the names tell the users apart. A name is
 * believed unless a third party owns the folder, and so could have chosen it. */
uid_t user_of_folder(const char *name, uid_t owner) {
    char *end;
    unsigned long value = strtoul(name, &end, 10);
    bool is_uid = end != name && !*end && value <= UINT32_MAX;
    return is_uid && (owner == 0 || owner == geteuid()) ? (uid_t)value : owner;
}

/* What one folder holds. */
struct listed {
    char *path;
    bool is_named; /* by the caller, and so it may be a symbolic link */
    int error;
    struct incident *incidents;
    size_t count;
    char **others;
    size_t other_count;
};

static void list_folder(void *context, size_t index) {
    struct listed *folder = (struct listed *)context + index;
    auto_closedir DIR *listing =
        folder->is_named ? opendir(folder->path) : listing_open(AT_FDCWD, folder->path);
    folder->error = listing ? 0 : errno;
    for (const char *name; (name = listing_next(listing));) {
        char *child = concat(folder->path, "/", name, NULL);
        if (incident_id_is_valid(name))
            *array_push(folder->incidents, folder->count) =
                (struct incident){.path = child, .id = path_base(child)};
        else
            *array_push(folder->others, folder->other_count) = child;
    }
    if (!listing || !folder->count)
        return;
    struct stat status = {0};
    fstat(dirfd(listing), &status);
    uid_t uid = user_of_folder(path_base(folder->path), status.st_uid);
    struct job_index jobs = job_index_read(dirfd(listing));
    for (size_t i = 0; i < folder->count; i++) {
        folder->incidents[i].uid = uid;
        folder->incidents[i].tag = job_index_find(&jobs, folder->incidents[i].id);
    }
    free(jobs.entries);
}

/* A level at a time, since on a shared file system each call waits for the server. */
void catalog_add_all(struct catalog *catalog, char *const *paths, size_t count) {
    struct listed *level = xcalloc(count + 1, sizeof *level);
    for (size_t i = 0; i < count; i++)
        level[i] = (struct listed){.path = xstrdup(paths[i]), .is_named = true};
    for (int depth = 0; depth <= FOLDER_LEVELS; depth++) {
        struct listed *next = NULL;
        size_t next_count = 0;
        parallel_for(depth < FOLDER_LEVELS ? count : 0, list_folder, level);
        for (size_t at = 0; at < count; at++) {
            struct listed *folder = &level[at];
            catalog->closed_folders += depth && folder->error == EACCES;
            if (depth && (folder->error || depth == FOLDER_LEVELS) && catalog->on_file)
                catalog->on_file(catalog->context, folder->path);
            for (size_t i = 0; i < folder->count; i++)
                *array_push(catalog->incidents, catalog->count) = folder->incidents[i];
            for (size_t i = 0; i < folder->other_count; i++)
                array_push(next, next_count)->path = folder->others[i];
            free(folder->path);
            free(folder->incidents);
            free(folder->others);
        }
        free(level);
        level = next;
        count = next_count;
    }
    free(level);
}

int catalog_add(struct catalog *catalog, const char *path) {
    auto_closedir DIR *listing = opendir(path);
    if (!listing)
        return -errno;
    char *whole = realpath(path, NULL);
    struct stat status;
    if (whole && incident_id_is_valid(path_base(whole)) &&
        fstatat(dirfd(listing), SUMMARY_FILE, &status, 0) == 0) {
        *array_push(catalog->incidents, catalog->count) =
            (struct incident){.path = whole, .id = path_base(whole), .uid = status.st_uid};
        return 0;
    }
    free(whole);
    catalog_add_all(catalog, (char *[]){(char *)path}, 1);
    return 0;
}

static int compare_keys(const void *left, const void *right) {
    const struct incident *a = left;
    const struct incident *b = right;
    int order = strcmp(a->id, b->id);
    return order ? order : (a->uid > b->uid) - (a->uid < b->uid);
}

/* Of two copies, the one in a store counts, and then the one in a whole archive. */
static int compare_copies(const void *left, const void *right) {
    const struct packed *a = ((const struct incident *)left)->packed;
    const struct packed *b = ((const struct incident *)right)->packed;
    int order = compare_keys(left, right);
    return order ? order
                 : (a ? 1 + a->archive_is_damaged : 0) - (b ? 1 + b->archive_is_damaged : 0);
}

static void sort(struct catalog *catalog, int (*compare)(const void *, const void *)) {
    if (catalog->count)
        qsort(catalog->incidents, catalog->count, sizeof *catalog->incidents, compare);
}

void catalog_select(struct catalog *catalog, const char *id_prefix) {
    sort(catalog, compare_copies);
    size_t kept = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        struct incident *incident = &catalog->incidents[i];
        char name[32];
        snprintf(name, sizeof name, "%u/%s", incident->uid, incident->id);
        if (strncasecmp(strchr(id_prefix, '/') ? name : incident->id, id_prefix,
                        strlen(id_prefix)) == 0 &&
            !(kept && compare_keys(&catalog->incidents[kept - 1], incident) == 0))
            catalog->incidents[kept++] = *incident;
        else
            incident_done(incident);
    }
    catalog->count = kept;
}

void catalog_keep(struct catalog *catalog, const bool *is_kept) {
    size_t kept = 0;
    for (size_t i = 0; i < catalog->count; i++)
        if (is_kept[i])
            catalog->incidents[kept++] = catalog->incidents[i];
        else
            incident_done(&catalog->incidents[i]);
    catalog->count = kept;
}

struct search {
    const struct catalog *catalog;
    const char *name;
    const char *text;
    bool *is_found;
};

static void search_at(void *context, size_t index) {
    const struct search *search = context;
    const struct incident *incident = &search->catalog->incidents[index];
    search->is_found[index] =
        (!incident->tag.time_ns || job_tag_has_name(&incident->tag, search->name)) &&
        incident_mentions(incident, search->text);
}

void catalog_select_by_text(struct catalog *catalog, const char *name, const char *text) {
    auto_free bool *is_found = xcalloc(catalog->count + 1, sizeof *is_found);
    parallel_for(catalog->count, search_at, &(struct search){catalog, name, text, is_found});
    catalog_keep(catalog, is_found);
}

/* Adds the tag's names to the set, or only says whether it has one of them. */
static bool meet(htab_t names, const struct job_tag *tag, enum insert_option option) {
    const uint64_t own[] = {tag->key, tag->job, tag->allocation, tag->run};
    bool has_one = false;
    for (size_t i = 0; i < ARRAY_SIZE(own); i++) {
        /* libiberty reserves 0 and 1. NOLINTNEXTLINE(performance-no-int-to-ptr) */
        void *name = (void *)(uintptr_t)(own[i] | 2);
        void **slot = own[i] ? htab_find_slot(names, name, option) : NULL;
        has_one |= slot && *slot;
        if (slot)
            *slot = name;
    }
    return has_one;
}

void catalog_select_job(struct catalog *catalog, const char *name) {
    auto_free bool *is_kept = xcalloc(catalog->count + 1, sizeof *is_kept);
    htab_t names = htab_create_alloc(16, htab_hash_pointer, htab_eq_pointer, NULL, xcalloc, free);
    const struct job_tag *newest = NULL;
    bool is_unsure = false;
    for (size_t i = 0; i < catalog->count; i++) {
        const struct job_tag *tag = &catalog->incidents[i].tag;
        bool has_id = name && strncasecmp(catalog->incidents[i].id, name, strlen(name)) == 0;
        is_unsure |= !tag->time_ns && (!name || has_id);
        if (name && (has_id || job_tag_has_name(tag, name)))
            meet(names, tag, INSERT);
        if (!name && tag->key && (!newest || tag->time_ns > newest->time_ns))
            newest = tag;
    }
    if (newest)
        meet(names, newest, INSERT);
    /* The second round has the other steps' runs and restarts. */
    for (int round = 0; round < 2; round++)
        for (size_t i = 0; i < catalog->count; i++) {
            const struct job_tag *tag = &catalog->incidents[i].tag;
            is_kept[i] = !tag->time_ns || (meet(names, tag, NO_INSERT) && meet(names, tag, INSERT));
        }
    if (!is_unsure && htab_elements(names))
        catalog_keep(catalog, is_kept);
    htab_delete(names);
}

static void load_at(void *context, size_t index) {
    struct catalog *catalog = context;
    incident_load_head(&catalog->incidents[index], catalog->last_key);
}

static void forget_removed(struct catalog *catalog) {
    size_t kept = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        struct incident *incident = &catalog->incidents[i];
        if (!incident->summary && incident_is_removed(incident))
            incident_done(incident);
        else
            catalog->incidents[kept++] = *incident;
    }
    catalog->count = kept;
}

static int compare_times(const void *left, const void *right) {
    const struct incident *a = left;
    const struct incident *b = right;
    int order = strcmp(a->time, b->time);
    return order ? order : compare_keys(a, b);
}

void catalog_load(struct catalog *catalog) {
    parallel_for(catalog->count, load_at, catalog);
    forget_removed(catalog);
    sort(catalog, compare_times);
}

void catalog_complete_newest(struct catalog *catalog) {
    while (catalog->count && catalog->incidents[catalog->count - 1].summary &&
           !incident_load(&catalog->incidents[catalog->count - 1]))
        sort(catalog, compare_times);
}

void catalog_done(struct catalog *catalog) {
    for (size_t i = 0; i < catalog->count; i++)
        incident_done(&catalog->incidents[i]);
    free(catalog->incidents);
    close_file(&catalog->spool);
    *catalog = (struct catalog){0};
}
