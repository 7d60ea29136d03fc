/* The options and matches that `list` and `jobs` share. */
#pragma once

#include "collectord/cli/stores.h"
#include "collectord/cli/table.h"
#include "collectord/cli/times.h"

#define NO_FIELD (-1)
/* Of a match that is a bare name or path. */
#define PROGRAM_FIELD (-2)

struct match {
    int field; /* the index of a column */
    const char *value;
};

struct listing {
    /* Set by the verb. A column's `cell` is its index. */
    const struct column *columns;
    size_t column_count;
    int number_field; /* that a bare number is matched with */

    struct stores stores;
    struct time_range range;
    struct match *matches;
    size_t match_count;
    uint64_t newest;
    int field; /* of -F */
    bool reverse;
    bool json;
    bool no_legend;
    bool quiet;
};

#define HELP_ON_LISTING                                                  \
    HELP_ON_DIR HELP_ON_TIMES                                            \
        "  -n COUNT            only the newest COUNT\n"                  \
        "  -1                  only the newest\n"                        \
        "  -r, --reverse       newest first\n"                           \
        "  -F, --field FIELD   only the distinct values of this field\n" \
        "      --json          one object a line\n"                      \
        "      --no-legend     no heading\n"                             \
        "      --utc           times in UTC\n"                           \
        "  -q, --quiet         say nothing when there is none\n" HELP_ON_NO_REDACT

/* Says what is wrong when it returns false. */
bool listing_parse(struct listing *listing, int argc, char **argv, const char *help);
void listing_done(struct listing *listing);

/* Matches on one field are alternatives, and those on different fields must all hold. */
bool listing_matches(const struct listing *listing,
                     bool (*holds)(const struct match *match, const void *item), const void *item);
/* Ignores case. */
bool cell_equals(const struct cell *cell, const char *value);
void table_print_distinct(const struct table *table, int field);
