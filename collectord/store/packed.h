/* The files of an incident that came in an archive. They lie end to end in a temporary file, the
 * spool, which all of a catalog's archives share. */
#pragma once

#include "collectord/base/memory.h"

struct packed_file {
    char *name; /* inside the incident's folder */
    off_t offset;
    off_t size;
};

struct packed {
    char *archive;
    bool archive_is_damaged;
    int spool; /* the catalog's */
    struct packed_file *files;
    size_t count;
};

void packed_free(struct packed *packed);

/* NULL if there is none. Of two with one name the later counts, as when tar extracts them. */
const struct packed_file *packed_find(const struct packed *packed, const char *name);
/* Returns a descriptor of a copy, or a negative errno. Any thread may call it. */
int packed_open(const struct packed *packed, const char *name);
