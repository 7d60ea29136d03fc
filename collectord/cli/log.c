#include <ctype.h>
#include <locale.h>
#include <regex.h>

#include "collectord/cli/last_records.h"
#include "collectord/cli/screen.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/times.h"
#include "collectord/cli/values.h"
#include "collectord/cli/verbs.h"
#include "shm/site.h"

static const char help[] =
    "Usage: afterlog log [OPTION]... [ID]\n"
    "\n"
    "Prints an incident's records, with the threads merged by time.\n"
    "\n" HELP_ON_DIR
    "  -p, --level LEVEL   from this level up: trace, debug, info, warn, error, fatal\n"
    "  -t, --thread TID    only this thread, by id or name; may be repeated\n" HELP_ON_TIMES
    "  -g, --grep PATTERN  only messages that match this extended regular expression;\n"
    "                      one without capitals ignores case\n"
    "  -n, --lines COUNT   only the last COUNT\n"
    "      --json          one object a line\n"
    "      --utc           times in UTC\n";

enum {
    OPTION_UTC = OPTION_OF_VERB
};

struct query {
    struct stores stores;
    struct time_range range;
    int level;
    json_t *threads; /* a set of ids and names */
    regex_t pattern;
    bool has_pattern;
    uint64_t last;
    bool json;
};

static void query_done(struct query *query) {
    json_decref(query->threads);
    if (query->has_pattern)
        regfree(&query->pattern);
}

static bool set_pattern(struct query *query, const char *pattern) {
    int flags = REG_EXTENDED | REG_NOSUB | REG_ICASE;
    for (const char *c = pattern; *c; c++)
        if (isupper((unsigned char)*c))
            flags &= ~REG_ICASE;
    if (query->has_pattern) {
        complain("--grep is given twice; join the patterns with |");
        return false;
    }
    int error = regcomp(&query->pattern, pattern, flags);
    char message[128];
    if (error && regerror(error, &query->pattern, message, sizeof message))
        complain("--grep '%s': %s", pattern, message);
    return query->has_pattern = !error;
}

static bool apply_option(struct query *query, int option) {
    switch (option) {
    case 'D':
        return stores_add(&query->stores, optarg);
    case 'S':
        return time_parse(optarg, query->range.since);
    case 'U':
        return time_parse(optarg, query->range.until);
    case 'g':
        return set_pattern(query, optarg);
    case 'n':
        return option_count("--lines", optarg, &query->last);
    case 'p':
        if ((query->level = level_parse(optarg)) < 0)
            complain("--level '%s': expected trace, debug, info, warn, error or fatal", optarg);
        return query->level >= 0;
    case 't':
        json_object_set_new_nocheck(query->threads, optarg, json_true());
        break;
    case OPTION_UTC:
        time_use_utc();
        break;
    default:
        query->json |= option == OPTION_JSON;
    }
    return option != '?';
}

/* Adds the id of each thread that is asked for by name. */
static bool resolve_thread_names(struct query *query, const struct incident *incident) {
    json_auto_t *asked = json_copy(query->threads);
    const char *name;
    const json_t *unused;
    json_object_foreach (asked, name, unused) {
        if (!name[strspn(name, "0123456789")])
            continue;
        auto_free char *problem = NULL;
        json_auto_t *stacks = stacks_read(incident, &problem);
        size_t index;
        const json_t *thread;
        bool found = false;
        json_array_foreach (json_object_get(stacks, "threads"), index, thread) {
            auto_free char *tid = string_printf("%lld", member_integer(thread, "tid"));
            if (strcmp(member_text(thread, "name"), name) == 0)
                found = json_object_set_new(query->threads, tid, json_true()) == 0;
        }
        if (!found) {
            complain("incident %s has no stack of a thread named '%s'; give the thread's id",
                     incident->id, name);
            return false;
        }
    }
    return true;
}

static bool is_wanted(const struct query *query, const struct log_record *record) {
    const char *const *fields = record->fields;
    return (!query->level || level_parse(fields[LOG_LEVEL]) >= query->level) &&
           time_range_holds(&query->range, fields[LOG_TIME]) &&
           (!json_object_size(query->threads) ||
            json_object_get(query->threads, fields[LOG_TID])) &&
           (!query->has_pattern || regexec(&query->pattern, fields[LOG_MESSAGE], 0, NULL, 0) == 0);
}

static json_t *field_json(const struct log_record *record, enum log_field field) {
    const char *text = record->fields[field];
    if (field == LOG_TID || field == LOG_LINE)
        return json_integer_if(*text, strtoll(text, NULL, 10));
    if (!*text && field != LOG_MESSAGE)
        return json_null();
    json_t *string = json_string(text);
    return string ? string : json_text(text);
}

static void print_record(const struct query *query, struct screen *screen,
                         const struct log_record *record) {
    static const char *const keys[LOG_FIELD_COUNT] = {"time",     "level", "tid",  "component",
                                                      "function", "file",  "line", "message"};
    if (!query->json) {
        screen_put_record(screen, record);
        return;
    }
    json_auto_t *object = json_object();
    for (enum log_field field = 0; field < LOG_FIELD_COUNT; field++)
        json_object_set_new(object, keys[field], field_json(record, field));
    print_json(object);
}

static int print_log(const struct query *query, const struct incident *incident) {
    struct screen screen = screen_on(stdout);
    struct last_records last = {.limit = query->last};
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    for (struct log_record record; !ferror(stdout) && log_reader_next(reader, &record);) {
        if (!is_wanted(query, &record))
            continue;
        if (query->last == UINT64_MAX)
            print_record(query, &screen, &record);
        else
            last_records_add(&last, &record, 0);
    }
    for (size_t i = 0; i < last.slot_count; i++)
        print_record(query, &screen, &last_records_get(&last, i)->record);
    last_records_done(&last);

    auto_free char *problem =
        log_reader_problem(reader) ? concat(LOG_FILE ": ", log_reader_problem(reader), NULL) : NULL;
    log_reader_free(reader);
    fflush(stdout);
    if (problem)
        complain_of_damage(incident, problem);
    return problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

int verb_log(int argc, char **argv) {
    static const struct option options[] = {
        OPTIONS_OF_READERS,
        {"level", required_argument, NULL, 'p'},
        {"thread", required_argument, NULL, 't'},
        {"since", required_argument, NULL, 'S'},
        {"until", required_argument, NULL, 'U'},
        {"grep", required_argument, NULL, 'g'},
        {"lines", required_argument, NULL, 'n'},
        {"utc", no_argument, NULL, OPTION_UTC},
        {0},
    };
    setlocale(LC_CTYPE, "C.UTF-8"); /* for patterns, as the log is UTF-8 */
    __attribute__((cleanup(query_done))) struct query query = {.threads = json_object(),
                                                               .last = UINT64_MAX};
    for (int option; (option = next_option(argc, argv, ":D:p:t:S:U:g:n:h", options)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!apply_option(&query, option))
            return EXIT_USAGE;
    }
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    const struct incident *incident = stores_pick(&query.stores, argv + optind, &catalog);
    return incident && resolve_thread_names(&query, incident) ? print_log(&query, incident)
                                                              : EXIT_FAILURE;
}
