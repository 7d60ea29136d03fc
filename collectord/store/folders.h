/* The users' folders in a store. Root may be squashed there, and then owns nothing that it makes.
 */
#pragma once

#include <fcntl.h>

#include "collectord/base/memory.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* The caller frees the path. */
char *store_user_folder(const char *store, uid_t uid);

/* The one step that root takes for a user: it follows no path that the user controls. */
void store_make_user_folder(const char *store, uid_t uid, gid_t gid);

/*
 * Makes it if need be, or else takes a fallback's. Returns a descriptor or a negative errno; -EPERM
 * if it is someone else's.
 */
int store_open_own_folder(const char *store);
int store_open_fallback_folder(size_t index, bool create);
/* The same for one that exists, as an O_PATH descriptor, which grants nothing inside it. */
int store_reach_user_folder(const char *store, uid_t uid);

/* For a negative errno from a store. */
const char *store_error_text(int error);

/* UINT64_MAX if unknown. */
uint64_t store_free_bytes(const char *store);

struct user_folder {
    uid_t uid;
    gid_t gid;
    uint64_t links; /* two more than its folders, on file systems that count them */
};

struct survey {
    uint64_t free_bytes;
    struct user_folder *folders; /* those that we can act for; the caller frees them */
    size_t count;
};

/* Looks at the top of the store only. One that does not exist yet is empty. */
int store_survey(const char *store, struct survey *out);
