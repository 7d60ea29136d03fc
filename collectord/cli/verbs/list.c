#include <stdio_ext.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/listing.h"
#include "collectord/cli/verbs.h"

static const char help[] =
    "Usage: afterlog list [OPTION]... [MATCH]...\n"
    "\n"
    "Lists incidents, oldest first. A MATCH is a pid, a program's name or path, or FIELD=VALUE.\n"
    "Matches on one field are alternatives; matches on different fields must all hold.\n"
    "Fields: id time reason signal exit_code pid uid host command job rank\n"
    "\n" HELP_ON_LISTING;

enum field {
    ID,
    TIME,
    REASON,
    SIGNAL,
    EXIT_CODE,
    PID,
    UID,
    HOST,
    COMMAND,
    JOB,
    RANK,
    FIELD_COUNT,
};

/* In the order of --json. The table has the command last. */
static const struct column columns[FIELD_COUNT] = {
    {ID, "id", "ID", true, 0},
    {TIME, "time", "TIME", true, 0},
    {REASON, "reason", "REASON", true, 0},
    {SIGNAL, "signal", "SIGNAL", true, 0},
    {EXIT_CODE, "exit_code", "EXIT", true, 0},
    {PID, "pid", "PID", true, 0},
    {UID, "uid", "UID", true, 0},
    {HOST, "host", "HOST", true, 0},
    {COMMAND, "command", "COMMAND", true, 0},
    {JOB, "job", "JOB", true, 0},
    {RANK, "rank", "RANK", true, 0},
};

/* The texts of a row that no summary holds. */
struct row_texts {
    char time[LOCAL_TIME_SIZE];
    char signal[SIGNAL_TEXT_SIZE];
};

static void fill_row(struct cell *row, struct row_texts *texts, const struct incident *incident) {
    const struct summary *summary = incident->summary;
    row[ID] = text_cell(true, incident->id);
    row[TIME] = text_cell(true, incident->time);
    row[REASON] = text_cell(true, summary_reason_name(summary));
    row[SIGNAL] = text_cell(summary->signal, signal_text(summary->signal, texts->signal));
    row[EXIT_CODE] = integer_cell(summary->exit_code.known, summary->exit_code.value);
    row[PID] = integer_cell(summary->pid, summary->pid);
    row[UID] = integer_cell(true, incident->uid);
    row[HOST] = text_cell(*summary->host, summary->host);
    row[COMMAND] = text_cell(*summary->command, summary->command);
    row[JOB] = text_cell(*summary->job, summary->job);
    row[RANK] = integer_cell(summary->rank.known, summary->rank.value);
}

static bool is_of_program(const struct summary *summary, const char *program) {
    auto_free char *called = xstrndup(summary->command, strcspn(summary->command, " "));
    auto_free char *resolved = strchr(program, '/') ? realpath(program, NULL) : NULL;
    return strcmp(resolved ? resolved : program, summary->executable) == 0 ||
           strcmp(program, path_base(summary->executable)) == 0 ||
           strcmp(program, path_base(called)) == 0;
}

static bool match_holds(const struct match *match, const void *item) {
    const struct incident *incident = item;
    if (match->field == PROGRAM_FIELD)
        return is_of_program(incident->summary, match->value);
    struct cell row[FIELD_COUNT];
    struct row_texts texts;
    fill_row(row, &texts, incident);
    auto_free char *signal = concat("SIG", match->value, NULL);
    return cell_equals(&row[match->field], match->value) ||
           (match->field == SIGNAL && cell_equals(&row[SIGNAL], signal));
}

static bool is_wanted(const struct listing *listing, const struct incident *incident) {
    return listing_matches(listing, match_holds, incident) &&
           time_range_holds(&listing->range, incident->time);
}

static bool is_shown(const struct table *table, enum field field) {
    bool is_optional = field == SIGNAL || field == EXIT_CODE || field == JOB || field == RANK;
    for (size_t i = 0; is_optional && i < table->row_count; i++)
        if (table->cells[i * FIELD_COUNT + field].kind != CELL_EMPTY)
            return true;
    return !is_optional;
}

static void print_aligned(struct table table, bool has_header) {
    struct column shown[FIELD_COUNT];
    table.columns = shown;
    table.column_count = 0;
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (field != COMMAND && is_shown(&table, field))
            shown[table.column_count++] = columns[field];
    shown[table.column_count++] = columns[COMMAND];
    table_print(&table, TABLE_ALIGNED, has_header);
}

static void print_rows(const struct listing *listing, const struct incident *const *newest_first,
                       size_t count) {
    bool is_aligned = listing->field == NO_FIELD && !listing->json;
    auto_free struct cell *cells = xcalloc(count * FIELD_COUNT, sizeof *cells);
    auto_free struct row_texts *texts = xcalloc(count, sizeof *texts);
    for (size_t i = 0; i < count; i++) {
        struct cell *row = cells + i * FIELD_COUNT;
        fill_row(row, &texts[i], newest_first[listing->reverse ? i : count - 1 - i]);
        if (is_aligned)
            row[TIME].text = time_as_local(row[TIME].text, texts[i].time);
    }
    const struct table table = {columns, FIELD_COUNT, cells, FIELD_COUNT, count};
    if (is_aligned)
        print_aligned(table, !listing->no_legend);
    else if (listing->field != NO_FIELD)
        table_print_distinct(&table, listing->field);
    else
        table_print(&table, TABLE_JSON, false);
}

static int list(const struct listing *listing) {
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {
        .last_key = listing->match_count ? "executable" : "rank"};
    if (!stores_read(&listing->stores, "", &catalog))
        return EXIT_FAILURE;
    /* The loaders have ended, and jansson writes a token at a time. */
    __fsetlocking(stdout, FSETLOCKING_BYCALLER);
    int code = EXIT_SUCCESS;
    auto_free const struct incident **newest_first = xcalloc(catalog.count, sizeof(void *));
    size_t count = 0;
    for (size_t i = catalog.count; i-- > 0;) {
        const struct incident *incident = &catalog.incidents[i];
        if (!incident->summary) {
            complain_of_damage(incident, incident->problem);
            code = EXIT_FAILURE;
        } else if (count < listing->newest && is_wanted(listing, incident)) {
            newest_first[count++] = incident;
        }
    }
    if (count)
        print_rows(listing, newest_first, count);
    else if (listing->field == NO_FIELD && !listing->json && !listing->quiet &&
             code == EXIT_SUCCESS)
        complain(catalog.count ? "no incident matches" : "no incidents");
    return code;
}

int verb_list(int argc, char **argv) {
    __attribute__((cleanup(listing_done))) struct listing listing = {
        .columns = columns, .column_count = FIELD_COUNT, .number_field = PID};
    return listing_parse(&listing, argc, argv, help) ? list(&listing) : EXIT_USAGE;
}
