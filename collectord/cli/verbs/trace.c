#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/output_file.h"
#include "collectord/cli/trace/timeline.h"
#include "collectord/cli/trace/trace_report.h"
#include "collectord/cli/verbs.h"

static const char help[] =
    "Usage: afterlog trace [OPTION]... [ID]\n"
    "       afterlog trace [OPTION]... --job [JOB]\n"
    "\n"
    "Prints the time that a traced process spent in each call, kernel, copy and span.\n" HELP_ON_JOB
    "\n" HELP_ON_DIR "  -j, --job           add up every process of a job\n"
    "      --rank RANKS    with --job, only these ranks, such as 0-3,8; may be repeated\n"
    "      --calls         only count the calls of each API function\n"
    "      --compute       the same, without create, destroy, get, set, descriptor and workspace\n"
    "                      calls\n"
    "      --kernels       only the distinct kernels\n"
    "      --per-step STEPS\n"
    "                      divide by this number, or by the count of the span of this name\n"
    "      --markdown      a Markdown table\n"
    "      --csv           CSV, with the failures and the incident or job as further columns\n"
    "      --json          one object a line, with the keys of --csv\n"
    "      --no-header     without the headings, to append to a file\n"
    "      --timeline      the last events, as a Chrome trace that Perfetto opens\n"
    "  -o, --output FILE   write that timeline to this file\n" HELP_ON_NO_REDACT;

enum {
    OPTION_CALLS = OPTION_OF_VERB,
    OPTION_COMPUTE,
    OPTION_KERNELS,
    OPTION_PER_STEP,
    OPTION_MARKDOWN,
    OPTION_CSV,
    OPTION_NO_HEADER,
    OPTION_TIMELINE,
};

#define HOW_TO_TRACE "run it under `afterlog run --gpu`, or with AFTERLOG_TRACE=all"
#define EARLIER_INCIDENTS_MAX 64

struct request {
    struct stores stores;
    struct job_choice job;
    struct trace_report report;
    bool has_table_option;
    bool is_timeline;
    const char *output;
};

struct processes {
    struct incident **incidents;
    size_t count;
};

static bool write_timeline(FILE *out, const void *context) {
    const struct processes *processes = context;
    return timeline_write(out, processes->incidents, processes->count);
}

static int print_trace(struct request *request, const struct processes *processes,
                       const char *source) {
    request->report.source = source;
    bool is_whole;
    if (!request->is_timeline)
        is_whole = trace_report_print(&request->report, processes->incidents, processes->count);
    else if (request->output && strcmp(request->output, "-") != 0)
        is_whole = output_file_write(request->output, write_timeline, processes);
    else
        is_whole = write_timeline(stdout, processes);
    return is_whole ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The launcher of a job that failed, or a script, ends after the processes that were traced. */
static const struct incident *traced_in_same_run(struct catalog *catalog,
                                                 const struct incident *last) {
    const char *run = last->summary->run;
    for (size_t i = (size_t)(last - catalog->incidents), left = EARLIER_INCIDENTS_MAX;
         *run && i-- > 0 && left-- > 0;) {
        struct incident *each = &catalog->incidents[i];
        if (incident_load(each) && each->summary->has_trace && strcmp(each->summary->run, run) == 0)
            return each;
    }
    return NULL;
}

static int trace_incident(struct request *request, char **arguments) {
    __attribute__((cleanup(catalog_done))) struct catalog catalog = {0};
    const struct incident *picked = stores_pick(&request->stores, arguments, &catalog);
    if (!picked)
        return EXIT_FAILURE;
    struct incident *incident = &catalog.incidents[picked - catalog.incidents];
    if (incident->summary->has_trace)
        return print_trace(request, &(struct processes){&incident, 1}, incident->id);
    const struct incident *traced = traced_in_same_run(&catalog, incident);
    auto_free char *advice =
        traced ? concat("try ", *traced->summary->job ? "--job, or " : "", "incident ", traced->id,
                        " of the same run", NULL)
               : concat(*incident->summary->job ? "try --job, or " : "", HOW_TO_TRACE, NULL);
    complain("incident %s, of %s, has no trace; %s", incident->id,
             path_base(incident->summary->executable), advice);
    return EXIT_FAILURE;
}

/* Totals only grow, so a process's last incident holds those of its others. */
static bool is_superseded(const struct job *job, const struct incident_facts *facts) {
    for (const struct incident_facts *later = facts + 1;
         later < job->incidents + job->count && later->rank == facts->rank; later++)
        if (later->has_trace && facts_is_same_process(later, facts) &&
            later->started_ns == facts->started_ns)
            return true;
    return false;
}

static int trace_job(struct request *request) {
    __attribute__((cleanup(jobs_done))) struct jobs jobs = {0};
    const struct job *job = job_choice_pick(&request->job, &request->stores, &jobs);
    if (!job)
        return EXIT_FAILURE;
    auto_free struct incident **incidents = xcalloc(job->count, sizeof(struct incident *));
    size_t count = 0;
    size_t ranks = 0;
    int32_t last_rank = -1;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (each->has_trace && rank_choice_holds(&request->job.ranks, each->rank) &&
            !is_superseded(job, each)) {
            incidents[count++] = each->incident;
            ranks += each->rank != last_rank;
            last_rank = each->rank;
        }
    if (!count) {
        complain("job %s has no trace%s; " HOW_TO_TRACE, job->name,
                 request->job.ranks.count ? " of those ranks" : "");
        return EXIT_FAILURE;
    }
    if (ranks < job->size && !request->job.ranks.count)
        inform("only %zu of the %zu ranks have left a trace", ranks, job->size);
    return print_trace(request, &(struct processes){incidents, count}, job->name);
}

static bool choose_format(struct trace_report *report, enum table_format format) {
    if (report->format != TABLE_ALIGNED && report->format != format) {
        complain("expected only one of --markdown, --csv and --json");
        return false;
    }
    report->format = format;
    return true;
}

static bool apply_table_option(struct trace_report *report, int option) {
    report->has_only_calls |= option == OPTION_CALLS || option == OPTION_COMPUTE;
    report->has_only_computing |= option == OPTION_COMPUTE;
    report->has_only_kernels |= option == OPTION_KERNELS;
    report->omits_header |= option == OPTION_NO_HEADER;
    report->steps = option == OPTION_PER_STEP ? optarg : report->steps;
    return option == OPTION_MARKDOWN ? choose_format(report, TABLE_MARKDOWN)
           : option == OPTION_CSV    ? choose_format(report, TABLE_CSV)
           : option == OPTION_JSON   ? choose_format(report, TABLE_JSON)
                                     : true;
}

static bool apply_option(struct request *request, int option) {
    switch (option) {
    case 'j':
    case OPTION_RANK:
        return job_choice_apply_option(&request->job, option);
    case 'o':
        request->output = optarg;
        return request->is_timeline = true;
    case OPTION_TIMELINE:
        return request->is_timeline = true;
    default:
        request->has_table_option = true;
        return apply_table_option(&request->report, option);
    }
}

static void request_done(struct request *request) {
    job_choice_done(&request->job);
}

int verb_trace(int argc, char **argv) {
    static const struct option options[] = {
        OPTIONS_OF_READERS,
        OPTIONS_OF_JOB_CHOICE,
        {"calls", no_argument, NULL, OPTION_CALLS},
        {"compute", no_argument, NULL, OPTION_COMPUTE},
        {"kernels", no_argument, NULL, OPTION_KERNELS},
        {"per-step", required_argument, NULL, OPTION_PER_STEP},
        {"markdown", no_argument, NULL, OPTION_MARKDOWN},
        {"csv", no_argument, NULL, OPTION_CSV},
        {"no-header", no_argument, NULL, OPTION_NO_HEADER},
        {"timeline", no_argument, NULL, OPTION_TIMELINE},
        {"output", required_argument, NULL, 'o'},
        {"no-redact", no_argument, NULL, OPTION_NO_REDACT},
        {0},
    };
    __attribute__((cleanup(request_done))) struct request request = {0};
    for (int option;
         (option = next_verb_option(argc, argv, ":D:jo:h", options, help, &request.stores));)
        if (!apply_option(&request, option))
            return EXIT_USAGE;
    if (request.is_timeline && request.has_table_option) {
        complain("--timeline and --output go with no option of the tables; see --help");
        return EXIT_USAGE;
    }
    if (!job_choice_finish(&request.job, argv + optind))
        return EXIT_USAGE;
    return request.job.is_of_job ? trace_job(&request) : trace_incident(&request, argv + optind);
}
