/* Filters records and prints them, with the options that `log` and `tail` share. */
#pragma once

#include <regex.h>

#include "collectord/base/string_index.h"
#include "collectord/cli/records/last_records.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/times.h"
#include "collectord/cli/verbs.h"
#include "collectord/store/reader.h"

#define ALL_RECORDS UINT64_MAX

/* clang-format off */
#define LETTERS_OF_RECORDS "p:t:g:n:"
#define OPTIONS_OF_RECORDS \
    {"level", required_argument, NULL, 'p'}, \
    {"thread", required_argument, NULL, 't'}, \
    {"grep", required_argument, NULL, 'g'}, \
    {"lines", required_argument, NULL, 'n'}, \
    {"utc", no_argument, NULL, OPTION_UTC}

#define HELP_ON_RECORDS \
    "  -p, --level LEVEL   from this level up: trace, debug, info, warn, error, fatal\n" \
    "  -t, --thread TID    only this thread, by id or name; may be repeated\n" \
    "  -g, --grep PATTERN  only messages that match this extended regular expression;\n" \
    "                      one without capitals ignores case\n" \
    "      --json          one object a line\n" \
    "      --utc           times in UTC\n"
/* clang-format on */

struct record_origin {
    int32_t rank; /* -1: none */
    const char *host;
};

struct record_printer {
    struct time_range range;
    int level;
    struct string_index tids; /* that --thread gave, or that have one of its names */
    struct thread_name {
        const char *name;
        bool is_found;
    } * thread_names;
    size_t thread_name_count;
    regex_t pattern;
    bool has_pattern;
    bool json;
    struct last_records last;
    struct screen screen;
    const struct record_origin *origins; /* NULL: the records are of one process */
    int rank_width;
};

struct record_printer record_printer_new(uint64_t last_count);
void record_printer_done(struct record_printer *printer);

/* Takes what getopt returned. Says what is wrong when it returns false. */
bool record_printer_apply_option(struct record_printer *printer, int option);

/* Lets this thread's records through if its name was asked for. */
void record_printer_name_thread(struct record_printer *printer, int64_t tid, const char *name);
/* Adds to `tids` those threads in an incident's stacks whose name was asked for. */
void record_printer_find_threads(struct record_printer *printer, const struct incident *incident,
                                 struct string_index *tids);
/* A name that was asked for and that no thread has had, or NULL. */
const char *record_printer_unknown_thread(const struct record_printer *printer);

/* Each record is then printed with its origin. They are not copied. */
void record_printer_set_origins(struct record_printer *printer, const struct record_origin *origins,
                                size_t count);

/* Whether the record passes the filters. The threads in `tids`, which may be NULL, pass too. */
bool record_printer_wants(const struct record_printer *printer, const struct log_record *record,
                          const struct string_index *tids);
/* Prints the record without filtering. `origin` is an index into the origins. */
void record_printer_put(struct record_printer *printer, const struct log_record *record,
                        size_t origin);
/* Filters and prints a record of a single process. */
void record_printer_add(struct record_printer *printer, const struct log_record *record);
/* Prints the last records that were kept. Any later ones are printed as they are added. */
void record_printer_flush(struct record_printer *printer);
