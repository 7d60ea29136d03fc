#include "collectord/store/catalog.h"

#include <errno.h>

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

/* NOLINTNEXTLINE(misc-no-recursion): FOLDER_LEVELS deep */
static void add_folder(struct catalog *catalog, DIR *listing, const char *path, int levels) {
    struct stat status = {0};
    fstat(dirfd(listing), &status);
    uid_t uid = user_of_folder(path_base(path), status.st_uid);

    for (const char *name; (name = listing_next(listing));) {
        char *child = concat(path, "/", name, NULL);
        if (incident_id_is_valid(name)) {
            *array_push(catalog->incidents, catalog->count) =
                (struct incident){.path = child, .id = path_base(child), .uid = uid};
            continue;
        }
        auto_closedir DIR *inner = levels > 1 ? listing_open(dirfd(listing), name) : NULL;
        catalog->closed_folders += !inner && levels > 1 && errno == EACCES;
        if (inner)
            add_folder(catalog, inner, child, levels - 1);
        else if (catalog->on_file)
            catalog->on_file(catalog->context, dirfd(listing), child);
        free(child);
    }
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
    add_folder(catalog, listing, path, FOLDER_LEVELS);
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

void catalog_select_by_text(struct catalog *catalog, const char *text) {
    size_t kept = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        struct incident *incident = &catalog->incidents[i];
        if (incident_mentions(incident, text))
            catalog->incidents[kept++] = *incident;
        else
            incident_done(incident);
    }
    catalog->count = kept;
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
