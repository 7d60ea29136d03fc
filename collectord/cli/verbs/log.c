#include <stdio_ext.h>

#include "collectord/base/diagnostics.h"
#include "collectord/cli/records/job_log.h"

static const char help[] =
    "Usage: afterlog log [OPTION]... [ID]\n"
    "       afterlog log [OPTION]... --job [JOB]\n"
    "\n"
    "Prints an incident's records, with the threads merged by time.\n" HELP_ON_JOB "\n" HELP_ON_DIR
    "  -j, --job           merge the records of every rank of a job\n"
    "      --rank RANKS    with --job, only these ranks, such as 0-3,8; may be "
    "repeated\n" HELP_ON_TIMES HELP_ON_RECORDS
    "  -n, --lines COUNT   only the last COUNT\n" HELP_ON_NO_REDACT;

struct request {
    struct stores stores;
    struct record_printer printer;
    struct job_choice job;
};

static void request_done(struct request *request) {
    record_printer_done(&request->printer);
    job_choice_done(&request->job);
}

static bool resolve_thread_names(struct record_printer *printer, const struct incident *incident) {
    record_printer_find_threads(printer, incident, &printer->tids);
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
    return log_reader_finish(reader, incident) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int log_incident(struct request *request, char **arguments) {
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    const struct incident *incident = failure_pick(&request->stores, arguments, &catalog);
    return incident && resolve_thread_names(&request->printer, incident)
               ? print_log(&request->printer, incident)
               : EXIT_FAILURE;
}

static int log_job(struct request *request) {
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    const struct job *job = job_choice_pick(&request->job, &request->stores, &jobs);
    /* No other thread prints there, and jansson writes a token at a time. */
    __fsetlocking(stdout, FSETLOCKING_BYCALLER);
    return job ? job_log_print(job, &request->job.ranks, &request->printer) : EXIT_FAILURE;
}

static bool apply_option(struct request *request, int option) {
    return option == 'j' || option == OPTION_RANK
               ? job_choice_apply_option(&request->job, option)
               : record_printer_apply_option(&request->printer, option);
}

int verb_log(int argc, char **argv) {
    static const struct option options[] = {
        OPTIONS_OF_READERS,
        OPTIONS_OF_RECORDS,
        {"since", required_argument, NULL, 'S'},
        {"until", required_argument, NULL, 'U'},
        OPTIONS_OF_JOB_CHOICE,
        {"no-redact", no_argument, NULL, OPTION_NO_REDACT},
        {0},
    };
    __attribute__((cleanup(request_done))) struct request request = {
        .printer = record_printer_new(ALL_RECORDS)};
    for (int option; (option = next_verb_option(argc, argv, ":D:S:U:jh" LETTERS_OF_RECORDS, options,
                                                help, &request.stores));)
        if (!apply_option(&request, option))
            return EXIT_USAGE;
    if (!job_choice_finish(&request.job, argv + optind))
        return EXIT_USAGE;
    return request.job.is_of_job ? log_job(&request) : log_incident(&request, argv + optind);
}
