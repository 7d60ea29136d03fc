/* Adds the incidents in tar archives to a catalog. No name in an archive is ever used as a path. */
#pragma once

#include "collectord/store/catalog.h"

/* What one command has unpacked, over all its archives. */
struct unpacking {
    struct catalog *catalog;
    uint64_t size;
    bool met_damage;
    bool gave_up; /* at the limit, or for want of temporary space */
};

/* By its ending, such as .tar or .tar.gz. */
bool is_archive_name(const char *name);

/* Takes `fd` over, or the negative errno in its place. Says in one line what is wrong. Returns
 * false if the file cannot be read as an archive at all. */
bool unpack_archive(struct unpacking *unpacking, int fd, const char *path);
