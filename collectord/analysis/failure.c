#include "collectord/analysis/failure.h"

#include <unistd.h>

#include "collectord/analysis/verdict.h"
#include "collectord/base/memory.h"
#include "collectord/model/reason.h"
#include "shm/job/launch.h"

static int weight(const struct incident_facts *facts) {
    /* An uncaught exception is as often a parent's answer to the death of a worker. */
    return reason_traits(facts_is_exception(facts) ? REASON_EXIT : facts->reason)->weight;
}

static bool is_of_rank(const struct incident_facts *facts) {
    return may_have_peers(&facts->launch, facts->rank);
}

/* The job that counts is a script's last, or the innermost of nested ones, which starts last. */
static bool is_of_later_job(const struct incident_facts *facts,
                            const struct incident_facts *chosen) {
    return is_of_rank(facts) && !reason_traits(facts->reason)->is_routine &&
           (!chosen || facts->started_ns > chosen->started_ns);
}

/* True of an mpiexec that crashes in its cleanup: it began before the job, and outlived it. */
static bool encloses(const struct incident_facts *launcher, const struct incident_facts *member) {
    return launcher->started_ns < member->started_ns && launcher->time_ns > member->time_ns;
}

static void find_job(struct failure *failure, const struct loader *loader,
                     const struct incident_facts *member) {
    auto_free char *key = string_printf("0x%lx", member->launch.key);
    loader->list(loader->stores, &failure->jobs.catalog);
    catalog_select_by_text(&failure->jobs.catalog, key, key);
    jobs_sort_out(&failure->jobs, loader);
    const struct job *job = jobs_find(&failure->jobs, member->incident->id);
    job = job ? jobs_first_failed(&failure->jobs, job, NULL) : NULL;
    failure->job = job && job->size <= JOB_SIZE_MAX ? job : NULL;
    if (failure->job)
        jobs_load_ranks(&failure->jobs, job, loader);
}

static void find_cause(struct failure *failure, const struct loader *loader) {
    facts_join_children(failure->incidents, failure->count);
    const struct incident_facts *most_severe = NULL;
    const struct incident_facts *of_job = NULL;
    for (const struct incident_facts *each = failure->incidents;
         each < failure->incidents + failure->count; each++) {
        if (!most_severe || weight(each) > weight(most_severe))
            most_severe = each;
        if (is_of_later_job(each, of_job))
            of_job = each;
    }
    failure->cause = most_severe ? facts_root_cause(most_severe) : NULL;
    if (!of_job)
        return;
    /* A launcher's exit code follows from its job, but its crash may be what ended the job. */
    bool has_crash_outside =
        !is_of_rank(most_severe) && weight(most_severe) >= reason_traits(REASON_OOM)->weight;
    if (!has_crash_outside || encloses(most_severe, of_job))
        find_job(failure, loader, of_job);
    failure->launcher_has_crashed = failure->job && has_crash_outside;
}

static void load_run(struct failure *failure, const struct loader *loader, const char *token,
                     uid_t uid, int64_t since_ns) {
    struct catalog *catalog = &failure->catalog;
    loader->list(loader->stores, catalog);
    catalog_select_by_text(catalog, token, token);
    catalog_load(catalog);
    for (struct incident *each = catalog->incidents; each < catalog->incidents + catalog->count;
         each++)
        if (each->summary && strcmp(each->summary->run, token) == 0 && each->uid == uid &&
            each->summary->end != END_CLEAN_EXIT && each->summary->time_ns >= since_ns)
            *array_push(failure->incidents, failure->count) = incident_facts_of(each);
}

void failure_of_run(struct failure *failure, const struct loader *loader, const char *token) {
    *failure = (struct failure){0};
    load_run(failure, loader, token, geteuid(), 0);
    find_cause(failure, loader);
}

void failure_done(struct failure *failure) {
    for (size_t i = 0; i < failure->count; i++)
        facts_done(&failure->incidents[i]);
    free(failure->incidents);
    jobs_done(&failure->jobs);
    catalog_done(&failure->catalog);
}

/* That incident with its whole summary, or NULL. */
static struct incident *find_loaded(const struct catalog *catalog, const char *id, uid_t uid) {
    for (struct incident *each = catalog->incidents;
         *id && each < catalog->incidents + catalog->count; each++)
        if (each->uid == uid && strcmp(each->id, id) == 0)
            return incident_load(each) ? each : NULL;
    return NULL;
}

/* Where there is no run to go by, loads `last` and the children that its process and theirs passed
 * up. */
static void load_chain(struct failure *failure, const struct catalog *catalog,
                       const struct incident *last) {
    for (struct incident *each = find_loaded(catalog, last->id, last->uid);
         each && failure->count < catalog->count;
         each = find_loaded(catalog, each->summary->failed_child, last->uid))
        *array_push(failure->incidents, failure->count) = incident_facts_of(each);
}

static const struct incident *cause_of(const struct loader *loader, const struct catalog *catalog,
                                       const struct incident *last) {
    __attribute__((cleanup(failure_done))) struct failure failure = {0};
    const char *token = last->summary->run;
    /* What failed before the last process started is another failure. */
    if (*token)
        load_run(&failure, loader, token, last->uid, last->summary->started_ns);
    else
        load_chain(&failure, catalog, last);
    find_cause(&failure, loader);
    __attribute__((cleanup(verdict_done))) struct verdict verdict = {0};
    if (failure.job)
        verdict_judge(&verdict, failure.job);
    const struct incident_facts *cause = finding_focus(&verdict.finding) ?: failure.cause;
    return (cause ? find_loaded(catalog, cause->incident->id, last->uid) : NULL) ?: last;
}

static bool is_clean_exit(const struct incident *incident) {
    return incident->summary && incident->summary->end == END_CLEAN_EXIT;
}

const struct incident *failure_of_newest(const struct loader *loader, struct catalog *catalog) {
    const struct incident *newest = &catalog->incidents[catalog->count - 1];
    /* An exit with code 0 is stored only for its trace. */
    size_t index = catalog->count - 1;
    while (index && catalog->incidents[index - 1].summary &&
           is_clean_exit(&catalog->incidents[index]))
        incident_load(&catalog->incidents[--index]);
    const struct incident *last = &catalog->incidents[index];
    if (!last->summary || is_clean_exit(last))
        return newest;
    if (reason_traits(last->summary->reason)->is_routine)
        return last->summary->pid == newest->summary->pid ? last : newest;
    return cause_of(loader, catalog, last);
}
