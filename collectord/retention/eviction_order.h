/* The order in which a user's incidents are deleted: harmless before severe, then oldest first. */
#pragma once

#include "collectord/retention/store_index.h"

enum retention_class {
    CLASS_HARMLESS_REPEAT, /* a repeat has happened again since, in the same way */
    CLASS_HARMLESS,
    CLASS_FAILURE_REPEAT,
    CLASS_FAILURE,
    CLASS_KEPT, /* cannot be deleted */
};

struct candidate {
    struct entry *entry;
    enum retention_class class;
    int64_t time_ns; /* its own, or for a job's failure that of the job's newest */
    bool is_first_failure;
};

/* Of the entries that are neither promised nor marked for eviction. The caller frees the array. */
struct candidate *eviction_order(const struct user_index *user, size_t *count);
/* For qsort(). It also compares two users' candidates. */
int compare_candidates(const void *left, const void *right);
