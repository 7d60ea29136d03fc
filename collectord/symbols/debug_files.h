/* Debug data by build id, for the command. The collector never comes here, so it asks no server. */
#pragma once

#include <elfutils/libdwfl.h>

#include "collectord/base/string_index.h"

/* Starts as zeros. */
struct debug_files {
    bool searches_machine; /* /usr/lib/debug and the module's own path, before debuginfod */
    struct string_index ids;
    Dwfl **found; /* by the number of the id; NULL where nothing was */
    size_t count;
    bool has_given_up; /* on the servers */
};

/* A debug file or an unstripped copy. Returns its build id, which the caller frees, or else NULL
 * with *problem set. */
char *debug_files_add(struct debug_files *files, const char *path, const char **problem);
/* With the file's own addresses, which are a frame's `offset`. NULL if there is none. */
Dwfl *debug_files_find(struct debug_files *files, const char *build_id, const char *module);
void debug_files_done(struct debug_files *files);
