#include "collectord/store/folders.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/store/fallback.h"

#define OPEN_TO_ALL (S_ISVTX | ACCESSPERMS)

char *store_user_folder(const char *store, uid_t uid) {
    return string_printf("%s/%u", store, uid);
}

/* Returns a descriptor, or -1. */
static int open_store(const char *store, struct stat *status) {
    bool is_new = access(store, F_OK) < 0 && make_directories(store, 0755) == 0;
    int fd = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *status = (struct stat){0};
    /* A squashed root cannot give folders away, so users must be able to make their own. */
    if (fstat(fd, status) == 0 && is_new && geteuid() == 0 && status->st_uid != 0 &&
        fchmod(fd, OPEN_TO_ALL) == 0)
        status->st_mode |= OPEN_TO_ALL;
    return fd;
}

void store_make_user_folder(const char *store, uid_t uid, gid_t gid) {
    struct stat status;
    auto_close int parent = open_store(store, &status);
    if ((status.st_mode & OPEN_TO_ALL) == OPEN_TO_ALL)
        return;
    auto_free char *name = string_printf("%u", uid);
    bool is_new = mkdirat(parent, name, 0700) == 0;
    /* One that is still root's may also be left by a worker that was killed just here. */
    auto_close int folder = openat(parent, name, FOLDER_FLAGS);
    if (fstat(folder, &status) < 0 || status.st_uid == uid ||
        (!is_new && status.st_uid != geteuid()))
        return;
    if (fchown(folder, uid, gid) < 0)
        unlinkat(parent, name, AT_REMOVEDIR);
    fsync(parent);
}

static bool belongs_to(const struct stat *folder, uid_t uid, const struct stat *store) {
    return folder->st_uid == uid || (uid == 0 && folder->st_uid == store->st_uid);
}

static int open_folder_of(const char *store, uid_t uid, int flags) {
    auto_free char *path = store_user_folder(store, uid);
    int folder = open(path, flags);
    if (folder < 0)
        return -errno;
    struct stat status;
    struct stat top;
    if (fstat(folder, &status) == 0 && stat(store, &top) == 0 && belongs_to(&status, uid, &top))
        return folder;
    close(folder);
    return -EPERM;
}

int store_reach_user_folder(const char *store, uid_t uid) {
    return open_folder_of(store, uid, FOLDER_FLAGS | O_PATH);
}

static int open_own_folder(const char *store) {
    struct stat top;
    auto_close int parent = geteuid() == 0 ? open_store(store, &top) : -1;
    auto_free char *path = store_user_folder(store, geteuid());
    int made = make_directories(path, 0700);
    int folder = open_folder_of(store, geteuid(), FOLDER_FLAGS);
    return folder < 0 && made < 0 ? made : folder;
}

int store_open_fallback_folder(size_t index, bool create) {
    const char *store = store_fallback(index, create);
    return !store   ? -ENOENT
           : create ? open_own_folder(store)
                    : open_folder_of(store, geteuid(), FOLDER_FLAGS);
}

int store_open_own_folder(const char *store) {
    int folder = open_own_folder(store);
    for (size_t i = 0; i < store_fallback_count(); i++) {
        if (folder >= 0 && faccessat(folder, ".", W_OK, 0) == 0)
            break;
        int other = store_open_fallback_folder(i, true);
        if (other < 0)
            continue;
        close_fd(&folder);
        folder = other;
    }
    return folder;
}

const char *store_error_text(int error) {
    return error == -EPERM ? "the user's folder belongs to someone else" : strerror(-error);
}

uint64_t store_free_bytes(const char *store) {
    auto_free char *copy = xstrdup(store);
    struct statvfs space;
    for (char *path = copy; statvfs(path, &space) < 0; path = dirname(path))
        if (errno != ENOENT || strlen(path) == 1)
            return UINT64_MAX;
    return space.f_blocks ? space.f_bavail * (uint64_t)space.f_frsize : UINT64_MAX;
}

int store_survey(const char *store, struct survey *out) {
    *out = (struct survey){.free_bytes = store_free_bytes(store)};
    auto_closedir DIR *listing = opendir(store);
    struct stat top;
    if (!listing || fstat(dirfd(listing), &top) < 0)
        return errno == ENOENT ? 0 : -errno;
    for (const char *name; (name = listing_next(listing));) {
        uid_t uid = (uid_t)strtoul(name, NULL, 10);
        auto_free char *proper_name = string_printf("%u", uid);
        struct stat status;
        if (strcmp(name, proper_name) == 0 && (geteuid() == 0 || uid == geteuid()) &&
            fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISDIR(status.st_mode) && belongs_to(&status, uid, &top))
            *array_push(out->folders, out->count) =
                (struct user_folder){uid, status.st_gid, status.st_nlink};
    }
    return 0;
}
