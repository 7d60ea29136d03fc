#include "collectord/analysis/outcomes.h"

#include "collectord/analysis/headline.h"
#include "collectord/analysis/verdict.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"

struct judging {
    struct jobs *jobs;
    struct job_outcome *outcomes;
    struct loader loader;
};

/* The jobs are shared out among the threads already. */
static void one_by_one(const char *what, size_t count, void (*work)(void *context, size_t index),
                       void *context) {
    (void)what;
    for (size_t i = 0; i < count; i++)
        work(context, i);
}

/* Without the message, which holds each job's own numbers and paths. */
static char *describe_alike(const struct job_outcome *outcome) {
    const struct incident_facts *focus = outcome->focus;
    char signal[SIGNAL_TEXT_SIZE] = "";
    auto_free char *line = focus ? describe_line(focus) : xstrdup("");
    if (focus && focus->reason == REASON_CRASH)
        signal_text(focus->signal, signal);
    auto_free char *code = focus && focus->reason == REASON_EXIT
                               ? string_printf(" with code %d", focus->exit_code)
                               : xstrdup("");
    return concat(path_base(outcome->program), ": ", cause_name(outcome->cause),
                  *signal ? " by " : "", signal, code, line, NULL);
}

static void judge(void *context, size_t index) {
    const struct judging *judging = context;
    struct job_outcome *outcome = &judging->outcomes[index];
    const struct job *job = outcome->job;
    outcome->program = job->incidents[job->count - 1].program;
    if (job->size > JOB_SIZE_MAX) {
        outcome->cause = CAUSE_UNKNOWN;
        outcome->headline =
            string_printf("it has %zu ranks, and the limit is %d", job->size, JOB_SIZE_MAX);
        outcome->failure = describe_alike(outcome);
        return;
    }
    jobs_load_ranks(judging->jobs, job, &judging->loader);
    __attribute__((cleanup(verdict_done))) struct verdict verdict;
    verdict_judge(&verdict, job);
    struct finding *finding = &verdict.finding;
    const struct incident_facts *focus = finding_focus(finding);
    const struct incident_facts *shown = focus                 ? focus
                                         : verdict.group_count ? verdict.groups->first
                                                               : NULL;
    *outcome = (struct job_outcome){job,
                                    finding->cause,
                                    finding->advice,
                                    finding->confidence,
                                    finding->suspects,
                                    finding->suspect_hosts,
                                    finding->headline,
                                    focus,
                                    shown ? shown->program : outcome->program,
                                    NULL};
    outcome->failure = describe_alike(outcome);
    finding->suspects = (struct rank_list){0};
    finding->suspect_hosts = (struct host_list){0};
    finding->headline = NULL;
}

struct job_outcomes jobs_judge(struct jobs *jobs, const struct loader *loader,
                               bool (*is_wanted)(const struct job *job, const void *context),
                               const void *context) {
    struct job_outcomes outcomes = {0};
    auto_free bool *is_launcher = jobs_find_launchers(jobs);
    for (size_t i = 0; i < jobs->count; i++)
        if (!is_launcher[i] && is_wanted(&jobs->items[i], context))
            array_push(outcomes.items, outcomes.count)->job = &jobs->items[i];
    struct judging judging = {jobs, outcomes.items, *loader};
    judging.loader.for_each = one_by_one;
    loader->for_each("Judging jobs", outcomes.count, judge, &judging);
    return outcomes;
}

void job_outcomes_done(struct job_outcomes *outcomes) {
    for (size_t i = 0; i < outcomes->count; i++) {
        rank_list_done(&outcomes->items[i].suspects);
        host_list_done(&outcomes->items[i].suspect_hosts);
        free(outcomes->items[i].headline);
        free(outcomes->items[i].failure);
    }
    free(outcomes->items);
    *outcomes = (struct job_outcomes){0};
}
