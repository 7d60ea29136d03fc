#include "collectord/cli/run/run_report.h"

#include "collectord/analysis/endings.h"
#include "collectord/analysis/failure.h"
#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/job_choice.h"
#include "collectord/cli/report/report.h"
#include "collectord/cli/verdict/verdict_report.h"
#include "collectord/model/amounts.h"
#include "collectord/store/folders.h"
#include "collectord/store/writer.h"
#include "shm/base/clock.h"

#define OTHER_NODES_NS (3 * NS_PER_SECOND)
#define OTHER_NODES_PAUSE_US 250000

/* The report is one write, so that it is not mixed with what other ranks print. */
static FILE *open_output(void) {
    static char buffer[64 * 1024];
    FILE *out = fdopen(dup(STDERR_FILENO), "w");
    if (out && setvbuf(out, buffer, _IOFBF, sizeof buffer) == 0)
        fputc('\n', out);
    return out;
}

static void complain_with_store(const struct run_report *report, const char *text,
                                const char *verb) {
    complain("%s; see `afterlog %s%s%s`", text, verb, report->named_store ? " --dir " : "",
             report->named_store ? report->named_store : "");
}

static const char *own_host(const struct run_report *report, const struct job *job) {
    for (size_t i = 0; i < job->count; i++)
        if (strcmp(job->incidents[i].run, report->token) == 0)
            return job->incidents[i].host;
    return "";
}

/*
 * Where each rank has a `run` of its own, a node's first rank to fail prints: its launcher ends the
 * others, and their `run` with them. If none failed there, the suspect's prints, or else rank 0's.
 */
static bool is_ours_to_print(const struct run_report *report, const struct verdict *verdict,
                             const char *host) {
    const struct job *job = verdict->job;
    if (job->incidents->launch.key != report->place->launch.key)
        return true;
    const struct ending *first = NULL;
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        const struct ending *each = &rank->ending;
        if (each->suspicion >= SUSPICION_SYMPTOM && facts_is_end(each->facts) &&
            strcmp(each->facts->host, host) == 0 &&
            (!first || each->facts->time_ns < first->facts->time_ns))
            first = each;
    }
    const struct incident_facts *printer =
        first ? first->facts : finding_suspect(&verdict->finding);
    return printer ? strcmp(printer->run, report->token) == 0 : report->place->rank == 0;
}

static void print_verdict(const struct run_report *report, const struct failure *failure,
                          bool is_whole) {
    __attribute__((cleanup(verdict_done))) struct verdict verdict;
    const struct job *job = failure->job;
    verdict_judge(&verdict, job);
    const char *host = own_host(report, job);
    if (!is_ours_to_print(report, &verdict, host))
        return;
    /* The cause may be on a node whose store we do not see, and is then told there. */
    const struct incident_facts *focus = finding_focus(&verdict.finding);
    bool has_own_runs = job->incidents->launch.key == report->place->launch.key ||
                        starts_with(job->incidents->launch.launcher, "torch");
    bool is_elsewhere =
        is_whole ? false
        : focus  ? has_own_runs && verdict.finding.suspects.count && strcmp(focus->host, host) != 0
                 : verdict.unknown.count && verdict.finding.cause != CAUSE_NONE;
    auto_fclose FILE *out = is_elsewhere ? NULL : open_output();
    auto_free char *line = concat("the job has ended, and ", host,
                                  focus || job_count_endings(job, SUSPICION_SYMPTOM)
                                      ? " holds only victims"
                                      : " holds no rank that is known to be to blame",
                                  NULL);
    if (is_elsewhere)
        complain_with_store(report, line, "job");
    if (out)
        verdict_print(
            out, &verdict, &failure->jobs,
            &(struct report_options){.is_for_job_log = true, .store = report->named_store});
}

static void mention_launcher(const struct run_report *report,
                             const struct incident_facts *launcher) {
    auto_free char *text =
        string_printf("pid %d, which is no rank, failed afterwards", launcher->pid);
    auto_free char *verb = concat("show ", launcher->incident->id, NULL);
    complain_with_store(report, text, verb);
}

static void print_cause(const struct run_report *report, const struct failure *failure) {
    auto_fclose FILE *out = open_output();
    if (out)
        report_print(
            out, failure->cause->incident,
            &(struct report_options){.is_for_job_log = true, .store = report->named_store});
    size_t others = failure->count - 1;
    const struct incident_facts *top = failure->cause;
    for (; top->failed_parent; others--)
        top = top->failed_parent;
    if (top != failure->cause) {
        auto_free char *text =
            string_printf("%s, pid %d, passed that failure up",
                          path_base(top->incident->summary->executable), top->pid);
        auto_free char *verb = concat("show ", top->incident->id, NULL);
        complain_with_store(report, text, verb);
    }
    auto_free char *more =
        string_printf("this run left %zu more incident%s", others, plural(others));
    if (others)
        complain_with_store(report, more, "list");
}

static bool lacks_ranks(const struct failure *failure) {
    return failure->job && job_count_unknown(failure->job, MOMENT_END);
}

static void set_reported(struct summary *summary, const void *context) {
    (void)context;
    summary->reported = true;
}

/* So that Slurm's epilog does not give the job a second verdict. */
static void mark_reported(const struct incident_facts *facts) {
    auto_close int handle = incident_open_parent(facts->incident);
    auto_close int folder = handle < 0 ? -1 : openat(handle, ".", FOLDER_FLAGS);
    if (folder >= 0 && *facts->launch.allocation)
        store_amend_summary(folder, facts->incident->id, set_reported, NULL);
}

bool run_report_print(const struct run_report *report) {
    __attribute__((cleanup(failure_done))) struct failure failure;
    struct loader loader = loader_of(&report->stores);
    bool is_rank = may_have_peers(&report->place->launch, report->place->rank);
    bool sees_all = !report->stores.count && stores_are_shared();
    /* The other nodes may still be storing. A rank's launcher would not wait for it. */
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + (sees_all && !is_rank) * OTHER_NODES_NS;
    for (;; failure_done(&failure), usleep(OTHER_NODES_PAUSE_US)) {
        failure_of_run(&failure, &loader, report->token);
        if (!lacks_ranks(&failure) || clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
            break;
    }
    bool is_whole = sees_all || (failure.cause && !lacks_ranks(&failure));
    if (report->may_print && !report->may_print(&failure, is_whole))
        return failure.cause;
    if (failure.job)
        print_verdict(report, &failure, is_whole && !is_rank);
    else if (failure.cause)
        print_cause(report, &failure);
    if (failure.cause && failure.launcher_has_crashed)
        mention_launcher(report, failure.cause);
    if (failure.cause && is_whole && !is_rank)
        mark_reported(failure.job ? &failure.job->incidents[failure.job->count - 1]
                                  : failure.cause);
    return failure.cause;
}
