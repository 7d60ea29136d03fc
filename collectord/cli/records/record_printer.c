#include "collectord/cli/records/record_printer.h"

#include <ctype.h>
#include <locale.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/table.h"
#include "collectord/cli/values.h"
#include "shm/format/site.h"

struct record_printer record_printer_new(uint64_t last_count) {
    setlocale(LC_CTYPE, "C.UTF-8"); /* for patterns, as the log is UTF-8 */
    return (struct record_printer){.last.limit = last_count, .screen = screen_on(stdout)};
}

void record_printer_done(struct record_printer *printer) {
    string_index_done(&printer->tids);
    free(printer->thread_names);
    if (printer->has_pattern)
        regfree(&printer->pattern);
    last_records_done(&printer->last);
}

static bool set_pattern(struct record_printer *printer, const char *pattern) {
    int flags = REG_EXTENDED | REG_NOSUB | REG_ICASE;
    for (const char *c = pattern; *c; c++)
        if (isupper((unsigned char)*c))
            flags &= ~REG_ICASE;
    if (printer->has_pattern) {
        complain("--grep is given twice; join the patterns with |");
        return false;
    }
    int error = regcomp(&printer->pattern, pattern, flags);
    char message[128];
    if (error && regerror(error, &printer->pattern, message, sizeof message))
        complain("--grep '%s': %s", pattern, message);
    return printer->has_pattern = !error;
}

bool record_printer_apply_option(struct record_printer *printer, int option) {
    switch (option) {
    case 'S':
        return time_parse(optarg, printer->range.since);
    case 'U':
        return time_parse(optarg, printer->range.until);
    case 'g':
        return set_pattern(printer, optarg);
    case 'n':
        return option_count("--lines", optarg, &printer->last.limit);
    case 'p':
        if ((printer->level = level_parse(optarg)) < 0)
            complain("--level '%s': expected trace, debug, info, warn, error or fatal", optarg);
        return printer->level >= 0;
    case 't':
        if (optarg[strspn(optarg, "0123456789")])
            array_push(printer->thread_names, printer->thread_name_count)->name = optarg;
        else
            string_index_add(&printer->tids, optarg);
        break;
    default:
        printer->json |= option == OPTION_JSON;
    }
    return true;
}

static void note_thread(struct record_printer *printer, int64_t tid, const char *name,
                        struct string_index *tids) {
    for (size_t i = 0; i < printer->thread_name_count; i++) {
        if (strcmp(printer->thread_names[i].name, name) != 0)
            continue;
        auto_free char *id = string_printf("%ld", tid);
        string_index_add(tids, id);
        printer->thread_names[i].is_found = true;
    }
}

void record_printer_name_thread(struct record_printer *printer, int64_t tid, const char *name) {
    note_thread(printer, tid, name, &printer->tids);
}

void record_printer_find_threads(struct record_printer *printer, const struct incident *incident,
                                 struct string_index *tids) {
    auto_free char *problem = NULL;
    auto_stacks struct stacks *stacks =
        printer->thread_name_count ? incident_read_stacks(incident, &problem) : NULL;
    for (size_t i = 0; stacks && i < stacks->thread_count; i++)
        note_thread(printer, stacks->threads[i].tid, stacks->threads[i].name, tids);
}

const char *record_printer_unknown_thread(const struct record_printer *printer) {
    for (size_t i = 0; i < printer->thread_name_count; i++)
        if (!printer->thread_names[i].is_found)
            return printer->thread_names[i].name;
    return NULL;
}

void record_printer_set_origins(struct record_printer *printer, const struct record_origin *origins,
                                size_t count) {
    int32_t highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = origins[i].rank > highest ? origins[i].rank : highest;
    printer->origins = origins;
    printer->rank_width = snprintf(NULL, 0, "%d", highest);
}

bool record_printer_wants(const struct record_printer *printer, const struct log_record *record,
                          const struct string_index *tids) {
    const char *const *fields = record->fields;
    return (!printer->level || level_parse(fields[LOG_LEVEL]) >= printer->level) &&
           time_range_holds(&printer->range, fields[LOG_TIME]) &&
           ((!printer->tids.count && !printer->thread_name_count) ||
            string_index_find(&printer->tids, fields[LOG_TID], NULL) ||
            (tids && string_index_find(tids, fields[LOG_TID], NULL))) &&
           (!printer->has_pattern ||
            regexec(&printer->pattern, fields[LOG_MESSAGE], 0, NULL, 0) == 0);
}

static void print_as_json(const struct log_record *record, const struct record_origin *origin) {
    enum {
        RANK = LOG_FIELD_COUNT,
        HOST,
        CELL_COUNT
    };
    static const struct column columns[CELL_COUNT] = {
        {LOG_TIME, .key = "time"},
        {LOG_LEVEL, .key = "level"},
        {LOG_TID, .key = "tid"},
        {LOG_COMPONENT, .key = "component"},
        {LOG_FUNCTION, .key = "function"},
        {LOG_FILE_NAME, .key = "file"},
        {LOG_LINE, .key = "line"},
        {LOG_MESSAGE, .key = "message"},
        {RANK, .key = "rank"},
        {HOST, .key = "host"},
    };
    struct cell cells[CELL_COUNT];
    for (enum log_field field = 0; field < LOG_FIELD_COUNT; field++) {
        const char *text = record->fields[field];
        cells[field] = field == LOG_TID || field == LOG_LINE
                           ? integer_cell(*text, strtoll(text, NULL, 10))
                           : text_cell(*text || field == LOG_MESSAGE, text);
    }
    if (origin) {
        cells[RANK] = integer_cell(origin->rank >= 0, origin->rank);
        cells[HOST] = text_cell(*origin->host, origin->host);
    }
    size_t count = origin ? CELL_COUNT : LOG_FIELD_COUNT;
    table_print(&(struct table){columns, count, cells, count, 1}, TABLE_JSON, false);
}

/* In the form of `srun --label`. */
static void put_rank(struct record_printer *printer, int32_t rank) {
    char label[sizeof "2147483647: "];
    if (rank < 0)
        snprintf(label, sizeof label, "%*s: ", printer->rank_width, "-");
    else
        snprintf(label, sizeof label, "%*d: ", printer->rank_width, rank);
    screen_put(&printer->screen, STYLE_STRONG, label);
}

static void print_record(struct record_printer *printer, const struct log_record *record,
                         size_t origin_index) {
    const struct record_origin *origin = printer->origins ? &printer->origins[origin_index] : NULL;
    if (printer->json) {
        print_as_json(record, origin);
        return;
    }
    if (origin)
        put_rank(printer, origin->rank);
    screen_put_record(&printer->screen, record);
}

void record_printer_put(struct record_printer *printer, const struct log_record *record,
                        size_t origin) {
    if (printer->last.limit == ALL_RECORDS)
        print_record(printer, record, origin);
    else
        last_records_add(&printer->last, record, origin);
}

void record_printer_add(struct record_printer *printer, const struct log_record *record) {
    if (record_printer_wants(printer, record, NULL))
        record_printer_put(printer, record, 0);
}

void record_printer_flush(struct record_printer *printer) {
    for (size_t i = 0; i < printer->last.slot_count; i++) {
        const struct kept_record *kept = last_records_get(&printer->last, i);
        print_record(printer, &kept->record, kept->position);
    }
    last_records_done(&printer->last);
    printer->last.limit = ALL_RECORDS;
    fflush(stdout);
}
