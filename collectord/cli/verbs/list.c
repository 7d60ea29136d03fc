#include <stdio_ext.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/times.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"
#include "collectord/model/json_values.h"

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

static const char *const fields[] = {"id",  "time", "reason",  "signal", "exit_code", "pid",
                                     "uid", "host", "command", "job",    "rank"};

enum {
    OPTION_NO_LEGEND = OPTION_OF_VERB,
};

struct match {
    const char *field; /* "executable" for a program */
    const char *value;
};

struct listing {
    struct stores stores;
    struct time_range range;
    struct match *matches;
    size_t match_count;
    uint64_t newest;
    const char *field;
    bool reverse;
    bool json;
    bool no_legend;
    bool quiet;
};

static const char *find_field(const char *name, size_t length) {
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        if (strlen(fields[i]) == length && strncasecmp(name, fields[i], length) == 0)
            return fields[i];
    complain("unknown field '%.*s'; see --help", (int)length, name);
    return NULL;
}

static bool add_match(struct listing *listing, const char *text) {
    const char *equals = strchr(text, '=');
    struct match match = {text[strspn(text, "0123456789")] ? "executable" : "pid", text};
    if (equals && text[0] != '/')
        match = (struct match){find_field(text, (size_t)(equals - text)), equals + 1};
    *array_push(listing->matches, listing->match_count) = match;
    return match.field;
}

/* The caller frees it. */
static char *field_text(const json_t *summary, const char *field) {
    if (json_is_integer(json_object_get(summary, field)))
        return string_printf("%lld", member_integer(summary, field));
    return xstrdup(member_text(summary, field));
}

static bool match_holds(const struct match *match, const json_t *summary) {
    auto_free char *value = field_text(summary, match->field);
    if (strcmp(match->field, "executable") == 0) {
        auto_free char *called = xstrndup(member_text(summary, "command"),
                                          strcspn(member_text(summary, "command"), " "));
        auto_free char *resolved = strchr(match->value, '/') ? realpath(match->value, NULL) : NULL;
        return strcmp(resolved ? resolved : match->value, value) == 0 ||
               strcmp(match->value, path_base(value)) == 0 ||
               strcmp(match->value, path_base(called)) == 0;
    }
    bool is_signal = strcmp(match->field, "signal") == 0 && strncmp(value, "SIG", 3) == 0;
    return strcasecmp(match->value, value) == 0 ||
           (is_signal && strcasecmp(match->value, value + 3) == 0);
}

static bool is_wanted(const struct listing *listing, const json_t *summary) {
    for (size_t i = 0; i < listing->match_count; i++) {
        bool holds = false;
        for (size_t j = 0; j < listing->match_count && !holds; j++)
            holds = strcmp(listing->matches[i].field, listing->matches[j].field) == 0 &&
                    match_holds(&listing->matches[j], summary);
        if (!holds)
            return false;
    }
    return time_range_holds(&listing->range, member_text(summary, "time"));
}

static void print_json_rows(const json_t *rows) {
    size_t index;
    const json_t *summary;
    json_auto_t *row = json_object();
    json_array_foreach (rows, index, summary) {
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
            json_t *value = json_object_get(summary, fields[i]);
            json_object_set_nocheck(row, fields[i], value ? value : json_null());
        }
        print_json(row);
    }
}

static void print_distinct(const json_t *rows, const char *field) {
    struct screen screen = screen_on(stdout);
    json_auto_t *seen = json_object();
    size_t index;
    const json_t *summary;
    json_array_foreach (rows, index, summary) {
        auto_free char *value = field_text(summary, field);
        if (!*value || json_object_get(seen, value))
            continue;
        json_object_set_new(seen, value, json_true());
        screen_put(&screen, STYLE_PLAIN, value);
        screen_end_line(&screen);
    }
}

static const struct {
    const char *field;
    const char *heading;
    bool optional; /* left out when no row has it */
} columns[] = {
    {"id", "ID", false},        {"time", "TIME", false},       {"reason", "REASON", false},
    {"signal", "SIGNAL", true}, {"exit_code", "EXIT", true},   {"pid", "PID", false},
    {"uid", "UID", false},      {"host", "HOST", false},       {"job", "JOB", true},
    {"rank", "RANK", true},     {"command", "COMMAND", false},
};

#define COLUMN_COUNT ARRAY_SIZE(columns)

/* The caller frees it. */
static char *cell_text(const json_t *summary, size_t column) {
    char local[LOCAL_TIME_SIZE];
    if (strcmp(columns[column].field, "time") == 0)
        return xstrdup(time_as_local(member_text(summary, "time"), local));
    return field_text(summary, columns[column].field);
}

static void print_row(struct screen *screen, enum style style, const char *const *cells,
                      const size_t *widths) {
    size_t position = 0;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (!widths[i])
            continue;
        screen_pad_to(screen, position);
        screen_put(screen, style, *cells[i] ? cells[i] : "-");
        position += widths[i] + 2;
    }
    screen_end_line(screen);
}

static void print_table(const json_t *rows, bool with_heading) {
    size_t cell_count = json_array_size(rows) * COLUMN_COUNT;
    char **cells = xcalloc(cell_count + 1, sizeof *cells);
    size_t widths[COLUMN_COUNT] = {0};
    for (size_t i = 0; i < cell_count; i++) {
        cells[i] = cell_text(json_array_get(rows, i / COLUMN_COUNT), i % COLUMN_COUNT);
        size_t width = text_width(cells[i]);
        if (width > widths[i % COLUMN_COUNT])
            widths[i % COLUMN_COUNT] = width;
    }
    const char *headings[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        headings[i] = columns[i].heading;
        if ((widths[i] || !columns[i].optional) && widths[i] < strlen(headings[i]))
            widths[i] = strlen(headings[i]);
    }
    struct screen screen = screen_on(stdout);
    if (with_heading)
        print_row(&screen, STYLE_STRONG, headings, widths);
    for (size_t i = 0; i < cell_count; i += COLUMN_COUNT)
        print_row(&screen, STYLE_PLAIN, (const char *const *)&cells[i], widths);
    freeargv(cells);
}

static int list(const struct listing *listing) {
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {
        .last_key = listing->match_count ? "executable" : "rank"};
    if (!stores_read(&listing->stores, "", &catalog))
        return EXIT_FAILURE;
    /* The loaders have ended, and jansson writes a token at a time. */
    __fsetlocking(stdout, FSETLOCKING_BYCALLER);
    int code = EXIT_SUCCESS;
    json_auto_t *newest_first = json_array();
    for (size_t i = catalog.count; i-- > 0;) {
        const struct incident *incident = &catalog.incidents[i];
        if (!incident->summary) {
            complain_of_damage(incident, incident->problem);
            code = EXIT_FAILURE;
        } else if (json_array_size(newest_first) < listing->newest &&
                   is_wanted(listing, incident->summary)) {
            json_array_append(newest_first, incident->summary);
        }
    }
    size_t count = json_array_size(newest_first);
    json_auto_t *rows = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(rows, json_array_get(newest_first, listing->reverse ? i : count - 1 - i));

    if (listing->field)
        print_distinct(rows, listing->field);
    else if (listing->json)
        print_json_rows(rows);
    else if (count)
        print_table(rows, !listing->no_legend);
    else if (!listing->quiet && code == EXIT_SUCCESS)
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
        return (listing->field = find_field(optarg, strlen(optarg)));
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
    struct listing listing = {.newest = UINT64_MAX};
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
