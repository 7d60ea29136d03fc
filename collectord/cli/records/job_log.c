#include "collectord/cli/records/job_log.h"

#include "collectord/analysis/rank_list.h"
#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/cli/progress.h"
#include "collectord/cli/records/log_merge.h"
#include "collectord/cli/records/log_overlap.h"

struct input {
    const struct incident_facts *facts;
    struct input *first; /* of the same process */
    bool has_later;      /* incident of the same process, and then only `share` is printed */
    struct log_share share;

    /* Only in the first input of a process. */
    size_t process_count;           /* how many inputs the process has */
    struct string_index named_tids; /* its threads that were asked for by name */
};

struct job_log {
    struct record_printer *printer;
    struct input *inputs; /* by rank, then by process, then oldest first */
    size_t count;
    bool met_damage;
};

/* A pid that has called exec counts as a new process. */
static int compare_processes(const struct incident_facts *a, const struct incident_facts *b) {
    int order = COMPARE(a->rank, b->rank);
    order = order ? order : COMPARE(a->started_ns, b->started_ns);
    order = order ? order : COMPARE(a->pid, b->pid);
    return order ? order : strcmp(a->host, b->host);
}

static int compare_inputs(const void *left, const void *right) {
    const struct incident_facts *a = ((const struct input *)left)->facts;
    const struct incident_facts *b = ((const struct input *)right)->facts;
    int order = compare_processes(a, b);
    return order ? order : COMPARE(a->time_ns, b->time_ns);
}

static void choose_inputs(struct job_log *log, const struct job *job,
                          const struct rank_choice *ranks) {
    for (size_t i = 0; i < job->count; i++)
        if (rank_choice_holds(ranks, job->incidents[i].rank))
            array_push(log->inputs, log->count)->facts = &job->incidents[i];
    if (log->count)
        qsort(log->inputs, log->count, sizeof *log->inputs, compare_inputs);
    for (size_t i = 0, first = 0; i < log->count; i++) {
        if (compare_processes(log->inputs[first].facts, log->inputs[i].facts) != 0)
            first = i;
        log->inputs[i].first = &log->inputs[first];
        log->inputs[first].process_count++;
    }
}

static void report_missing_ranks(const struct job *job, const struct rank_choice *ranks) {
    __attribute__((cleanup(rank_list_done))) struct rank_list missing = {0};
    const struct incident_facts *next = job->incidents;
    const struct incident_facts *end = next + job->count;
    for (int32_t rank = 0; (size_t)rank < job->size; rank++) {
        while (next < end && next->rank < rank)
            next++;
        if ((next == end || next->rank != rank) && rank_choice_holds(ranks, rank))
            rank_list_add(&missing, rank);
    }
    auto_free char *phrase = rank_list_phrase(&missing);
    if (missing.count)
        inform("job %s has no incident of %s here", job->name, phrase);
}

/* Thread ids repeat between hosts, so a name stands for ids in one process only. */
static void resolve_thread_names(struct job_log *log) {
    for (struct input *input = log->inputs; input < log->inputs + log->count; input++)
        record_printer_find_threads(log->printer, input->facts->incident,
                                    &input->first->named_tids);
}

static void share_out_process(void *context, size_t index) {
    struct input *inputs = ((struct job_log *)context)->inputs + index;
    size_t count = inputs->process_count;
    for (size_t i = count; count > 1 && i-- > 0;) {
        inputs[i].has_later = i + 1 < count;
        log_share_init(&inputs[i].share, inputs[i].facts->incident,
                       inputs[i].has_later ? &inputs[i + 1].share : NULL);
    }
}

static int open_input(void *context, size_t index) {
    const struct job_log *log = context;
    return incident_open(log->inputs[index].facts->incident, LOG_FILE);
}

static bool admits(void *context, size_t index, struct log_record *record) {
    const struct job_log *log = context;
    struct input *input = &log->inputs[index];
    return (!input->has_later || log_share_takes(&input->share, record)) &&
           record_printer_wants(log->printer, record, &input->first->named_tids);
}

static void on_damage(void *context, size_t index, const char *problem) {
    struct job_log *log = context;
    auto_free char *text = concat(LOG_FILE ": ", problem, NULL);
    complain_of_damage(log->inputs[index].facts->incident, text);
    log->met_damage = true;
}

static bool emit(void *context, size_t index, const struct log_record *record) {
    const struct job_log *log = context;
    record_printer_put(log->printer, record, index);
    return !ferror(stdout);
}

static bool print_merged(struct job_log *log) {
    progress_for("Comparing incidents", log->count, share_out_process, log);
    auto_free struct record_origin *origins = xcalloc(log->count, sizeof *origins);
    for (size_t i = 0; i < log->count; i++)
        origins[i] = (struct record_origin){log->inputs[i].facts->rank, log->inputs[i].facts->host};
    record_printer_set_origins(log->printer, origins, log->count);
    bool is_merged =
        log_merge_run(&(struct log_merge){log->count, log, open_input, admits, on_damage, emit});
    record_printer_flush(log->printer);
    record_printer_set_origins(log->printer, NULL, 0);
    return is_merged && !log->met_damage;
}

int job_log_print(const struct job *job, const struct rank_choice *ranks,
                  struct record_printer *printer) {
    struct job_log log = {.printer = printer};
    choose_inputs(&log, job, ranks);
    if (!log.count) {
        complain("job %s has no incident of the ranks that --rank names", job->name);
        return EXIT_FAILURE;
    }
    if (printer->thread_name_count)
        resolve_thread_names(&log);
    const char *unknown = record_printer_unknown_thread(printer);
    if (unknown)
        complain("job %s has no stack of a thread named '%s'; give the thread's id", job->name,
                 unknown);
    else
        report_missing_ranks(job, ranks);
    bool ok = !unknown && print_merged(&log);
    for (size_t i = 0; i < log.count; i++) {
        log_share_done(&log.inputs[i].share);
        string_index_done(&log.inputs[i].named_tids);
    }
    free(log.inputs);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
