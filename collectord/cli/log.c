#include "collectord/cli/record_printer.h"
#include "collectord/cli/stores.h"

static const char help[] =
    "Usage: afterlog log [OPTION]... [ID]\n"
    "\n"
    "Prints an incident's records, with the threads merged by time.\n"
    "\n" HELP_ON_DIR HELP_ON_TIMES HELP_ON_RECORDS "  -n, --lines COUNT   only the last COUNT\n";

static bool resolve_thread_names(struct record_printer *printer, const struct incident *incident) {
    auto_free char *problem = NULL;
    json_auto_t *stacks = printer->has_thread_names ? stacks_read(incident, &problem) : NULL;
    size_t index;
    const json_t *thread;
    json_array_foreach (json_object_get(stacks, "threads"), index, thread) {
        record_printer_name_thread(printer, member_integer(thread, "tid"),
                                   member_text(thread, "name"));
    }
    const char *unknown = record_printer_unknown_thread(printer);
    if (unknown)
        complain("incident %s has no stack of a thread named '%s'; give the thread's id",
                 incident->id, unknown);
    return !unknown;
}

static int print_log(struct record_printer *printer, const struct incident *incident) {
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    for (struct log_record record; !ferror(stdout) && log_reader_next(reader, &record);)
        record_printer_add(printer, &record);
    record_printer_flush(printer);

    auto_free char *problem =
        log_reader_problem(reader) ? concat(LOG_FILE ": ", log_reader_problem(reader), NULL) : NULL;
    log_reader_free(reader);
    if (problem)
        complain_of_damage(incident, problem);
    return problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

int verb_log(int argc, char **argv) {
    static const struct option options[] = {
        OPTIONS_OF_READERS,
        OPTIONS_OF_RECORDS,
        {"since", required_argument, NULL, 'S'},
        {"until", required_argument, NULL, 'U'},
        {0},
    };
    struct stores stores = {0};
    __attribute__((cleanup(record_printer_done))) struct record_printer printer =
        record_printer_new(ALL_RECORDS);
    for (int option;
         (option = next_option(argc, argv, ":D:S:U:h" LETTERS_OF_RECORDS, options)) != -1;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == 'D' ? !stores_add(&stores, optarg)
                          : !record_printer_apply_option(&printer, option))
            return EXIT_USAGE;
    }
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    const struct incident *incident = stores_pick(&stores, argv + optind, &catalog);
    return incident && resolve_thread_names(&printer, incident) ? print_log(&printer, incident)
                                                                : EXIT_FAILURE;
}
