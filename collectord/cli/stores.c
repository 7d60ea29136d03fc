#include "collectord/cli/stores.h"

#include <errno.h>
#include <pwd.h>

#include "config/config.h"

static const char *nonempty_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *own_store_path(void) {
    const char *state = nonempty_variable("XDG_STATE_HOME");
    if (state && state[0] == '/')
        return concat(state, "/afterlog", NULL);
    const char *home = nonempty_variable("HOME");
    const struct passwd *account = home ? NULL : getpwuid(geteuid());
    if (account)
        home = account->pw_dir;
    return home ? concat(home, "/.local/state/afterlog", NULL) : NULL;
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
    return true;
}

/* Another user could open their folder to us, and date an incident so that it is the newest. */
static void add_default_store(struct catalog *catalog, const char *store) {
    auto_free char *path = geteuid() ? string_printf("%s/%u", store, geteuid()) : xstrdup(store);
    catalog_add(catalog, path);
}

static void add_default_stores(struct catalog *catalog) {
    struct collector_info service;
    if (collector_info_read(service_socket_path(), &service) == 0)
        add_default_store(catalog, service.store);
    add_default_store(catalog, DEFAULT_STORE);
    auto_free char *own = own_store_path();
    if (own)
        add_default_store(catalog, own);
}

bool stores_read(const struct stores *stores, const char *id_prefix, struct catalog *catalog) {
    if (!stores->count)
        add_default_stores(catalog);
    for (size_t i = 0; i < stores->count; i++) {
        int result = catalog_add(catalog, stores->paths[i]);
        if (result < 0) {
            complain("cannot read the store %s: %s", stores->paths[i], strerror(-result));
            return false;
        }
    }
    if (!catalog->count && catalog->closed_folders)
        complain("%zu folders there are other users', and cannot be read", catalog->closed_folders);
    catalog_select(catalog, id_prefix);
    catalog_load(catalog);
    return true;
}

void complain_of_damage(const struct incident *incident, const char *problem) {
    complain("cannot read incident %s: %s (in %s)", incident->id, problem, incident->path);
}

const struct incident *stores_pick(const struct stores *stores, char **arguments,
                                   struct catalog *catalog) {
    const char *prefix = arguments[0];
    if (prefix && (arguments[1] || !*prefix)) {
        complain("expected one incident id; see --help");
        return NULL;
    }
    if (!stores_read(stores, prefix ? prefix : "", catalog))
        return NULL;
    if (!catalog->count) {
        complain(prefix ? "no incident has an id that starts with '%s'; see `afterlog list`"
                        : "there is no incident%s",
                 prefix ? prefix : "");
        return NULL;
    }
    const struct incident *last = &catalog->incidents[catalog->count - 1];
    if (prefix && catalog->count > 1) {
        complain("'%s' matches %zu incidents, such as %u/%s and %u/%s", prefix, catalog->count,
                 catalog->incidents[0].uid, catalog->incidents[0].id, last->uid, last->id);
        return NULL;
    }
    /* Its time is unknown, so a damaged one may be the newest. */
    if (!catalog->incidents[0].summary)
        complain_of_damage(&catalog->incidents[0], catalog->incidents[0].problem);
    return last->summary ? last : NULL;
}
