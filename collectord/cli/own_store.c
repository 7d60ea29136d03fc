#include "collectord/cli/own_store.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/store/fallback.h"
#include "collectord/store/folders.h"

/* The folders whose files last longest come first. */
#define TEMPORARY_PARENTS \
    { "/var/tmp", "/tmp", getenv("TMPDIR"), SEGMENT_DIRECTORY }

char *own_store_path(void) {
    const char *state = getenv("XDG_STATE_HOME");
    if (state && state[0] == '/')
        return concat(state, "/afterlog", NULL);
    const char *home = getenv("HOME");
    if (!home || !*home) {
        const struct passwd *account = getpwuid(geteuid());
        home = account ? account->pw_dir : NULL;
    }
    return home ? concat(home, "/.local/state/afterlog", NULL) : NULL;
}

/* The name depends on the home store, since one user may have several homes. */
static char *temporary_store_path(const char *parent, const char *own) {
    return parent && parent[0] == '/'
               ? string_printf("%s/afterlog-store-%u-%08" PRIx32, parent, geteuid(),
                               (uint32_t)hash_string(own ? own : ""))
               : NULL;
}

void own_stores_visit(void (*visit)(const char *store, void *context), void *context) {
    auto_free char *own = own_store_path();
    if (own && access(own, F_OK) == 0)
        visit(own, context);
    const char *parents[] = TEMPORARY_PARENTS;
    struct stat seen[ARRAY_SIZE(parents)] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
        auto_free char *store = temporary_store_path(parents[i], own);
        bool is_new = store && is_private_folder(store) && stat(store, &seen[i]) == 0;
        for (size_t earlier = 0; earlier < i; earlier++)
            is_new &= !is_same_file(&seen[earlier], &seen[i]);
        if (is_new)
            visit(store, context);
    }
}

void own_config_init(struct config *config) {
    config_init(config);
    /* What cannot be stored stays for `afterlog recover`. */
    config->max_unsaved_size = UINT64_MAX;
    config->dir[0] = '\0';
}

int own_config_set_store(struct config *config, const char *store) {
    auto_free char *own_folder = store_user_folder(store, geteuid());
    int result = make_directories(store, 0755);
    if (result == 0 && (!realpath(store, config->dir) || access(own_folder, W_OK | X_OK) < 0) &&
        (errno != ENOENT || access(store, W_OK | X_OK) < 0))
        result = -errno;
    if (result < 0)
        config->dir[0] = '\0';
    return result;
}

/* Nothing is made or tried before there is an incident, so a home that hangs delays no start. */
bool own_config_add_own_stores(struct config *config) {
    auto_free char *own = own_store_path();
    if (own && config->dir[0])
        store_fallback_add(own, false);
    else if (own)
        copy_string(config->dir, sizeof config->dir, own);
    const char *parents[] = TEMPORARY_PARENTS;
    for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
        auto_free char *store = temporary_store_path(parents[i], own);
        if (!store)
            continue;
        if (!config->dir[0] && (mkdir(store, S_IRWXU) == 0 || is_private_folder(store)))
            copy_string(config->dir, sizeof config->dir, store);
        else
            store_fallback_add(store, true);
    }
    return config->dir[0];
}
