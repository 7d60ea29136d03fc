#include "collectord/store/fallback.h"

#include <unistd.h>

#include "collectord/base/memory.h"

static struct fallback {
    char *store;
    bool is_temporary;
} * fallbacks;
static size_t fallback_count;

void store_fallback_add(const char *store, bool is_temporary) {
    *array_push(fallbacks, fallback_count) = (struct fallback){xstrdup(store), is_temporary};
}

size_t store_fallback_count(void) {
    return fallback_count;
}

bool is_private_folder(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

const char *store_fallback(size_t index, bool create) {
    const struct fallback *fallback = &fallbacks[index];
    if (!fallback->is_temporary)
        return create || access(fallback->store, F_OK) == 0 ? fallback->store : NULL;
    if (create)
        mkdir(fallback->store, S_IRWXU);
    return is_private_folder(fallback->store) ? fallback->store : NULL;
}
