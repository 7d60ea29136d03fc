#include "collectord/cli/stores.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/parallel.h"
#include "collectord/cli/own_store.h"
#include "collectord/store/archive_reader.h"
#include "collectord/store/folders.h"
#include "config/config.h"

/* Archives are read only under --dir, never in the store that `run` writes. */
static bool reads_archives;
static bool met_damaged_archive;

static const char *nonempty_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *service_socket_path(void) {
    const char *path = nonempty_variable("AFTERLOG_SOCKET");
    return path ? path : DEFAULT_SOCKET_PATH;
}

bool stores_add(struct stores *stores, const char *path) {
    if (stores->count == ARRAY_SIZE(stores->paths)) {
        complain("more than %zu stores; name the folder that holds them instead", stores->count);
        return false;
    }
    stores->paths[stores->count++] = path;
    reads_archives = true;
    return true;
}

/* Another user could open their folder to us, and date an incident so that it is the newest. */
static void add_default_store(struct catalog *catalog, const char *store) {
    auto_free char *path = geteuid() ? store_user_folder(store, geteuid()) : xstrdup(store);
    catalog_add(catalog, path);
}

/* The caller frees it. */
static char *glob_of_hosts(const char *pattern) {
    char *wildcards = xmalloc(2 * strlen(pattern) + 1);
    char *out = wildcards;
    while (*pattern) {
        if (starts_with(pattern, HOST_MARK)) {
            *out++ = '*';
            pattern += strlen(HOST_MARK);
            continue;
        }
        if (strchr("*?[\\", *pattern))
            *out++ = '\\';
        *out++ = *pattern++;
    }
    *out = '\0';
    return wildcards;
}

/* Replaces a store's path with that of what we read in it, or with "". Where nodes can add stores,
 * another user may be able to add a folder in our name. */
static void narrow_to_our_folder(void *stores, size_t index) {
    char **store = (char **)stores + index;
    auto_free char *whole = *store;
    struct stat status;
    *store = store_user_folder(whole, geteuid());
    if (lstat(*store, &status) < 0 || status.st_uid != geteuid())
        **store = '\0';
}

/* The stores that the settings name, which with %h are every node's. False if they name none. */
static bool find_configured_stores(struct config *config, glob_t *found) {
    char buffer[256];
    struct text error = text_over(buffer, sizeof buffer);
    *found = (glob_t){0};
    if (config_load(config, NULL, &error) < 0 || strcmp(config->dir_pattern, DEFAULT_STORE) == 0)
        return false;
    auto_free char *wildcards = glob_of_hosts(config->dir_pattern);
    if (strstr(config->dir_pattern, HOST_MARK))
        glob(wildcards, GLOB_NOSORT, NULL, found);
    return true;
}

static void add_configured_stores(struct catalog *catalog) {
    auto_free struct config *config = xmalloc(sizeof *config);
    __attribute__((cleanup(globfree))) glob_t found;
    if (find_configured_stores(config, &found) && !strstr(config->dir_pattern, HOST_MARK))
        add_default_store(catalog, config->dir);
    char **paths = dupargv(found.gl_pathv);
    parallel_for(geteuid() ? found.gl_pathc : 0, narrow_to_our_folder, paths);
    catalog_add_all(catalog, paths, found.gl_pathc);
    freeargv(paths);
}

bool stores_are_shared(void) {
    auto_free struct config *config = xmalloc(sizeof *config);
    __attribute__((cleanup(globfree))) glob_t found;
    find_configured_stores(config, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (strcmp(found.gl_pathv[i], config->dir) != 0)
            return true;
    return false;
}

static void add_own_store(const char *store, void *catalog) {
    add_default_store(catalog, store);
}

static void add_default_stores(struct catalog *catalog) {
    struct collector_info service;
    if (collector_info_read(service_socket_path(), &service) == 0)
        add_default_store(catalog, service.store);
    add_configured_stores(catalog);
    add_default_store(catalog, DEFAULT_STORE);
    own_stores_visit(add_own_store, catalog);
}

static void add_archive_in_folder(void *context, const char *path) {
    struct unpacking *unpacking = context;
    if (!unpacking->gave_up && is_archive_name(path))
        unpack_archive(unpacking, open_regular(AT_FDCWD, path, O_RDONLY | O_NOFOLLOW), path);
}

static bool add_named_store(struct unpacking *unpacking, const char *path) {
    int result = catalog_add(unpacking->catalog, path);
    if (result == -ENOTDIR && reads_archives)
        return unpack_archive(unpacking, open_regular(AT_FDCWD, path, O_RDONLY), path);
    if (result < 0)
        complain("cannot read the store %s: %s", path, strerror(-result));
    return result == 0;
}

static bool add_named_stores(const struct stores *stores, struct catalog *catalog) {
    struct unpacking unpacking = {.catalog = catalog};
    catalog->on_file = reads_archives ? add_archive_in_folder : NULL;
    catalog->context = &unpacking;
    bool ok = true;
    for (size_t i = 0; ok && i < stores->count; i++)
        ok = add_named_store(&unpacking, stores->paths[i]) && !unpacking.gave_up;
    catalog->on_file = NULL;
    catalog->context = NULL;
    met_damaged_archive |= unpacking.met_damage;
    return ok;
}

bool stores_met_damaged_archive(void) {
    return met_damaged_archive;
}

bool stores_list(const struct stores *stores, const char *id_prefix, struct catalog *catalog) {
    if (!stores->count || stores->adds_defaults)
        add_default_stores(catalog);
    if (!add_named_stores(stores, catalog))
        return false;
    /* Root expects to see everything, and a file server that squashes root does not let it. */
    if (catalog->closed_folders && (!catalog->count || geteuid() == 0))
        complain("other users' folders cannot be read, so their incidents are left out");
    catalog_select(catalog, id_prefix);
    return true;
}

bool stores_read(const struct stores *stores, const char *id_prefix, struct catalog *catalog) {
    if (!stores_list(stores, id_prefix, catalog))
        return false;
    catalog_load(catalog);
    return true;
}

void complain_of_damage(const struct incident *incident, const char *problem) {
    complain("cannot read incident %s: %s (in %s)", incident->id, problem, incident->path);
}

const struct incident *stores_find(const struct stores *stores, const char *id_prefix,
                                   struct catalog *catalog) {
    if (!*id_prefix) {
        complain("expected an incident id; see --help");
        return NULL;
    }
    catalog->last_key = "reason";
    if (!stores_read(stores, id_prefix, catalog))
        return NULL;
    const struct incident *found = catalog->incidents;
    if (!catalog->count)
        complain("no incident has an id that starts with '%s'; see `afterlog list`", id_prefix);
    else if (catalog->count > 1)
        complain("'%s' matches %zu incidents, such as %u/%s and %u/%s", id_prefix, catalog->count,
                 found[0].uid, found[0].id, found[1].uid, found[1].id);
    return catalog->count == 1 ? found : NULL;
}

const struct incident *stores_pick(const struct stores *stores, char **arguments,
                                   struct catalog *catalog) {
    const char *prefix = arguments[0];
    if (prefix && arguments[1]) {
        complain("expected one incident id; see --help");
        return NULL;
    }
    catalog->last_key = "reason";
    if (prefix ? !stores_find(stores, prefix, catalog) : !stores_read(stores, "", catalog))
        return NULL;
    if (!catalog->count) {
        complain("there is no incident");
        return NULL;
    }
    const struct incident *last = &catalog->incidents[catalog->count - 1];
    catalog_complete_newest(catalog);
    /* A damaged incident's time is unknown, so it may be the newest. */
    if (!catalog->incidents[0].summary)
        complain_of_damage(&catalog->incidents[0], catalog->incidents[0].problem);
    return last->summary ? last : NULL;
}

bool log_reader_finish(struct log_reader *reader, const struct incident *incident) {
    auto_free char *problem = log_reader_close(reader);
    if (problem)
        complain_of_damage(incident, problem);
    return !problem;
}
