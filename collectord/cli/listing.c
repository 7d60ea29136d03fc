#include "collectord/cli/listing.h"

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"

enum {
    OPTION_NO_LEGEND = OPTION_OF_VERB,
};

static int find_field(const struct listing *listing, const char *name, size_t length) {
    for (size_t i = 0; i < listing->column_count; i++)
        if (strlen(listing->columns[i].key) == length &&
            strncasecmp(name, listing->columns[i].key, length) == 0)
            return (int)i;
    complain("unknown field '%.*s'; see --help", (int)length, name);
    return NO_FIELD;
}

static bool add_match(struct listing *listing, const char *text) {
    const char *equals = strchr(text, '=');
    struct match match = {text[strspn(text, "0123456789")] ? PROGRAM_FIELD : listing->number_field,
                          text};
    if (equals && text[0] != '/')
        match = (struct match){find_field(listing, text, (size_t)(equals - text)), equals + 1};
    *array_push(listing->matches, listing->match_count) = match;
    return match.field != NO_FIELD;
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
        return (listing->field = find_field(listing, optarg, strlen(optarg))) != NO_FIELD;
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

bool listing_parse(struct listing *listing, int argc, char **argv, const char *help) {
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
    listing->newest = UINT64_MAX;
    listing->field = NO_FIELD;
    for (int option; (option = next_verb_option(argc, argv, ":D:S:U:n:1rF:qh", options, help,
                                                &listing->stores));)
        if (!apply_option(listing, option))
            return false;
    for (int i = optind; i < argc; i++)
        if (!add_match(listing, argv[i]))
            return false;
    return true;
}

void listing_done(struct listing *listing) {
    free(listing->matches);
}

bool listing_matches(const struct listing *listing,
                     bool (*holds)(const struct match *match, const void *item), const void *item) {
    for (size_t i = 0; i < listing->match_count; i++) {
        bool has_held = false;
        for (size_t j = 0; j < listing->match_count && !has_held; j++)
            has_held = listing->matches[i].field == listing->matches[j].field &&
                       holds(&listing->matches[j], item);
        if (!has_held)
            return false;
    }
    return true;
}

/* The caller frees it. */
static char *cell_value(const struct cell *cell) {
    return cell->kind == CELL_INTEGER ? string_printf("%ld", cell->integer)
                                      : xstrdup(cell->kind == CELL_TEXT ? cell->text : "");
}

bool cell_equals(const struct cell *cell, const char *value) {
    auto_free char *own = cell_value(cell);
    return strcasecmp(own, value) == 0;
}

void table_print_distinct(const struct table *table, int field) {
    struct screen screen = screen_on(stdout);
    struct string_index seen = {0};
    for (size_t i = 0; i < table->row_count; i++) {
        auto_free char *value = cell_value(&table->cells[i * table->row_length + (size_t)field]);
        if (!*value || string_index_find(&seen, value, NULL))
            continue;
        string_index_add(&seen, value);
        screen_put(&screen, STYLE_PLAIN, value);
        screen_end_line(&screen);
    }
    string_index_done(&seen);
}
