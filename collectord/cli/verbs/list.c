#include <stdio_ext.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/table.h"
#include "collectord/cli/times.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"

static const char help[] =
    "Usage: afterlog list [OPTION]... [MATCH]...\n"
    "\n"
    "Lists incidents, oldest first. A MATCH is a pid, a program's name or path, or FIELD=VALUE.\n"
    "Matches on one field are alternatives; matches on different fields must all hold.\n"
    "Fields: id time reason signal exit_code pid uid host command job rank\n"
    "\n" HELP_ON_DIR HELP_ON_TIMES "  -n COUNT            only the newest COUNT\n"
    "  -1                  only the newest\n"
    "  -r, --reverse       newest first\n"
    "  -F, --field FIELD   only the distinct values of this field\n"
    "      --json          one object a line\n"
    "      --no-legend     no heading\n"
    "      --utc           times in UTC\n"
    "  -q, --quiet         say nothing when there is no incident\n" HELP_ON_NO_REDACT;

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
    PROGRAM, /* only in a match */
    NO_FIELD,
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

enum {
    OPTION_NO_LEGEND = OPTION_OF_VERB,
};

struct match {
    enum field field;
    const char *value;
};

struct listing {
    struct stores stores;
    struct time_range range;
    struct match *matches;
    size_t match_count;
    uint64_t newest;
    enum field field;
    bool reverse;
    bool json;
    bool no_legend;
    bool quiet;
};

/* The texts of a row that no summary holds. */
struct row_texts {
    char time[LOCAL_TIME_SIZE];
    char signal[SIGNAL_TEXT_SIZE];
};

static enum field find_field(const char *name, size_t length) {
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (strlen(columns[field].key) == length &&
            strncasecmp(name, columns[field].key, length) == 0)
            return field;
    complain("unknown field '%.*s'; see --help", (int)length, name);
    return NO_FIELD;
}

static bool add_match(struct listing *listing, const char *text) {
    const char *equals = strchr(text, '=');
    struct match match = {text[strspn(text, "0123456789")] ? PROGRAM : PID, text};
    if (equals && text[0] != '/')
        match = (struct match){find_field(text, (size_t)(equals - text)), equals + 1};
    *array_push(listing->matches, listing->match_count) = match;
    return match.field != NO_FIELD;
}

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

/* The caller frees it. */
static char *cell_value(const struct cell *cell) {
    return cell->kind == CELL_INTEGER ? string_printf("%ld", cell->integer)
                                      : xstrdup(cell->kind == CELL_TEXT ? cell->text : "");
}

static bool is_of_program(const struct summary *summary, const char *program) {
    auto_free char *called = xstrndup(summary->command, strcspn(summary->command, " "));
    auto_free char *resolved = strchr(program, '/') ? realpath(program, NULL) : NULL;
    return strcmp(resolved ? resolved : program, summary->executable) == 0 ||
           strcmp(program, path_base(summary->executable)) == 0 ||
           strcmp(program, path_base(called)) == 0;
}

static bool match_holds(const struct match *match, const struct summary *summary,
                        const struct cell *row) {
    if (match->field == PROGRAM)
        return is_of_program(summary, match->value);
    auto_free char *value = cell_value(&row[match->field]);
    return strcasecmp(match->value, value) == 0 ||
           (match->field == SIGNAL && starts_with(value, "SIG") &&
            strcasecmp(match->value, value + strlen("SIG")) == 0);
}

static bool is_wanted(const struct listing *listing, const struct incident *incident) {
    struct cell row[FIELD_COUNT];
    struct row_texts texts;
    fill_row(row, &texts, incident);
    for (size_t i = 0; i < listing->match_count; i++) {
        bool holds = false;
        for (size_t j = 0; j < listing->match_count && !holds; j++)
            holds = listing->matches[i].field == listing->matches[j].field &&
                    match_holds(&listing->matches[j], incident->summary, row);
        if (!holds)
            return false;
    }
    return time_range_holds(&listing->range, row[TIME].text);
}

static void print_distinct(const struct table *table, enum field field) {
    struct screen screen = screen_on(stdout);
    struct string_index seen = {0};
    for (size_t i = 0; i < table->row_count; i++) {
        auto_free char *value = cell_value(&table->cells[i * FIELD_COUNT + field]);
        if (!*value || string_index_find(&seen, value, NULL))
            continue;
        string_index_add(&seen, value);
        screen_put(&screen, STYLE_PLAIN, value);
        screen_end_line(&screen);
    }
    string_index_done(&seen);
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
        print_distinct(&table, listing->field);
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

static bool apply_option(struct listing *listing, int option) {
    switch (option) {
    case 'S':
        return time_parse(optarg, listing->range.since);
    case 'U':
        return time_parse(optarg, listing->range.until);
    case 'n':
        return option_count("-n", optarg, &listing->newest);
    case 'F':
        return (listing->field = find_field(optarg, strlen(optarg))) != NO_FIELD;
    case '1':
        listing->newest = 1;
        break;
    default:
        listing->reverse |= option == 'r';
        listing->quiet |= option == 'q';
        listing->json |= option == OPTION_JSON;
        listing->no_legend |= option == OPTION_NO_LEGEND;
    }
    return true;
}

int verb_list(int argc, char **argv) {
    static const struct option options[] = {
        OPTIONS_OF_READERS,
        {"since", required_argument, NULL, 'S'},
        {"until", required_argument, NULL, 'U'},
        {"reverse", no_argument, NULL, 'r'},
        {"field", required_argument, NULL, 'F'},
        {"no-legend", no_argument, NULL, OPTION_NO_LEGEND},
        {"utc", no_argument, NULL, OPTION_UTC},
        {"quiet", no_argument, NULL, 'q'},
        {"no-redact", no_argument, NULL, OPTION_NO_REDACT},
        {0},
    };
    struct listing listing = {.newest = UINT64_MAX, .field = NO_FIELD};
    for (int option; (option = next_verb_option(argc, argv, ":D:S:U:n:1rF:qh", options, help,
                                                &listing.stores));)
        if (!apply_option(&listing, option))
            return EXIT_USAGE;
    bool valid = true;
    for (int i = optind; i < argc && valid; i++)
        valid = add_match(&listing, argv[i]);
    int code = valid ? list(&listing) : EXIT_USAGE;
    free(listing.matches);
    return code;
}
