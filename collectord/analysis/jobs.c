#include "collectord/analysis/jobs.h"

#include "collectord/analysis/last_words.h"
#include "collectord/analysis/rank_stack.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "shm/format/names.h"
#include "shm/job/launch.h"
#include "shm/job/slurm.h"
#include <sys/param.h>

/* A shorter prefix of an id could be a job's number. */
#define ID_PREFIX_MIN 6
#define RESTART_PAUSE_MAX_NS (600 * NS_PER_SECOND)

static void load_facts(void *context, size_t index) {
    struct jobs *jobs = context;
    struct incident *incident = &jobs->catalog.incidents[index];
    if (incident_load(incident) && (incident->summary->launch || jobs->keeps_lone))
        jobs->incidents[index] = incident_facts_of(incident);
    incident_unload(incident);
}

static int compare_launches(const struct incident_facts *a, const struct incident_facts *b) {
    int order = COMPARE(a->incident->uid, b->incident->uid);
    return order ? order : COMPARE(a->launch.key, b->launch.key);
}

static int compare_starts(const void *left, const void *right) {
    const struct incident_facts *a = left;
    const struct incident_facts *b = right;
    int order = compare_launches(a, b);
    return order ? order : COMPARE(a->started_ns, b->started_ns);
}

static int compare_jobs(const void *a, const void *b) {
    return COMPARE(((const struct job *)a)->time_ns, ((const struct job *)b)->time_ns);
}

/* A script and the program that it runs have the same rank at the same time. */
static bool is_another_launch(const struct incident_facts *earlier,
                              const struct incident_facts *later) {
    return !facts_is_same_process(earlier, later) &&
           (!facts_is_same_host(earlier, later) || later->started_ns >= earlier->time_ns ||
            later->launch.restart != earlier->launch.restart);
}

/*
 * A launcher may use a name again, as for a restart. A second process with the same rank shows
 * that, and the new job begins at the longest pause between the two starts. Returns how many belong
 * to the first job.
 */
static size_t count_first_launch(const struct incident_facts *incidents, size_t count) {
    __attribute__((cleanup(string_index_done))) struct string_index ranks = {0};
    auto_free size_t *newest = NULL; /* the index of each rank's newest incident */
    size_t rank_count = 0;
    size_t end = 0;
    for (; end < count && compare_launches(incidents, &incidents[end]) == 0; end++) {
        const struct incident_facts *each = &incidents[end];
        if (each->rank < 0 || each->is_child)
            continue;
        auto_free char *rank = string_printf("%d", each->rank);
        size_t number = string_index_add(&ranks, rank);
        if (number >= rank_count)
            *array_push(newest, rank_count) = end;
        size_t earlier = newest[number];
        if (is_another_launch(&incidents[earlier], each)) {
            size_t split = earlier + 1;
            for (size_t i = split + 1; i <= end; i++)
                if (incidents[i].started_ns - incidents[i - 1].started_ns >
                    incidents[split].started_ns - incidents[split - 1].started_ns)
                    split = i;
            return split;
        }
        if (each->time_ns > incidents[earlier].time_ns)
            newest[number] = end;
    }
    return end;
}

void jobs_sort_out(struct jobs *jobs, const struct loader *loader) {
    jobs->frames = stacks_new();
    jobs->threads = thread_cache_new();
    jobs->incidents = xcalloc(jobs->catalog.count + 1, sizeof *jobs->incidents);
    loader->for_each("Reading incidents", jobs->catalog.count, load_facts, jobs);
    for (size_t i = 0; i < jobs->catalog.count; i++) {
        const struct incident *incident = &jobs->catalog.incidents[i];
        if (jobs->incidents[i].incident && jobs->keeps_lone && !jobs->incidents[i].launch.key)
            *array_push(jobs->lone, jobs->lone_count) = jobs->incidents[i];
        else if (jobs->incidents[i].incident)
            jobs->incidents[jobs->facts_count++] = jobs->incidents[i];
        else if (incident->problem && !incident_is_removed(incident))
            loader->on_damage(incident, incident->problem);
    }
    qsort(jobs->incidents, jobs->facts_count, sizeof *jobs->incidents, compare_starts);
    for (size_t at = 0, count; at < jobs->facts_count; at += count) {
        count = count_first_launch(jobs->incidents + at, jobs->facts_count - at);
        *array_push(jobs->items, jobs->count) = job_of(jobs->incidents + at, count);
    }
    if (jobs->count)
        qsort(jobs->items, jobs->count, sizeof *jobs->items, compare_jobs);
}

struct stack_loading {
    struct job *job;
    const struct jobs *jobs;
    const struct loader *loader;
};

static void load_stack(void *context, size_t index) {
    const struct stack_loading *loading = context;
    struct incident_facts *facts = &loading->job->incidents[index];
    /* A job may be dumped many times, and only each process's last dump counts. */
    if (facts->rank < 0 || facts->reason == REASON_ERROR ||
        (facts_is_at(facts, MOMENT_HANG) && job_has_newer(loading->job, facts, MOMENT_HANG)))
        return;
    auto_free char *log_problem = NULL;
    auto_free char *problem = NULL;
    if (facts_is_at(facts, MOMENT_END))
        facts->words = last_words_read(facts, &log_problem);
    if (facts->has_stack)
        facts->stack =
            rank_stack_read(facts, loading->jobs->frames, loading->jobs->threads, &problem);
    if (facts->stack.was_interrupted_in_wait && !facts->words.signature && !facts->was_asked_to_end)
        facts->words.signature = signature_of_watchdog(facts_message(facts));
    if (problem || log_problem)
        loading->loader->on_damage(facts->incident, problem ? problem : log_problem);
}

void jobs_load_ranks(struct jobs *jobs, const struct job *job, const struct loader *loader) {
    struct stack_loading loading = {&jobs->items[job - jobs->items], jobs, loader};
    loader->for_each("Reading stacks", job->count, load_stack, &loading);
    job_index_ranks(loading.job);
}

void jobs_done(struct jobs *jobs) {
    for (size_t i = 0; i < jobs->facts_count; i++)
        facts_done(&jobs->incidents[i]);
    for (size_t i = 0; i < jobs->count; i++)
        job_done(&jobs->items[i]);
    for (size_t i = 0; i < jobs->lone_count; i++)
        facts_done(&jobs->lone[i]);
    free(jobs->lone);
    free(jobs->incidents);
    free(jobs->items);
    stacks_free(jobs->frames);
    thread_cache_free(jobs->threads);
    catalog_done(&jobs->catalog);
}

static bool is_name_of(const char *job, const char *step, const char *name) {
    size_t length = strlen(job);
    /* PBS puts its server's name after the number. */
    bool is_number = *name && !name[strspn(name, "0123456789")];
    if (is_number && starts_with(job, name) && job[strlen(name)] == '.')
        return true;
    return length && starts_with(name, job) &&
           (!name[length] ||
            (name[length] == '.' && *step && strcmp(name + length + 1, step) == 0));
}

bool launch_is_named(const char *job, const struct launch *launch, const char *name) {
    return is_name_of(job, launch->step, name) ||
           is_name_of(launch->allocation, launch->step, name);
}

bool job_is_named(const struct job *job, const char *name) {
    size_t length = strlen(name);
    bool may_be_id = length == INCIDENT_ID_SIZE - 1 ||
                     (length >= ID_PREFIX_MIN && name[strspn(name, "0123456789")]);
    for (size_t i = 0; may_be_id && i < job->count; i++)
        if (strncasecmp(job->incidents[i].incident->id, name, length) == 0)
            return true;
    return launch_is_named(job->incidents->job, &job->incidents->launch, name);
}

static bool share(const char *a, const char *b) {
    return *a && strcmp(a, b) == 0;
}

bool job_is_related(const struct job *job, const struct job *other) {
    const struct incident_facts *a = job->incidents;
    const struct incident_facts *b = other->incidents;
    return job != other && a->incident->uid == b->incident->uid &&
           (share(a->launch.allocation, b->launch.allocation) || share(a->job, b->job) ||
            share(a->run, b->run));
}

/* A script starts srun, which starts mpirun or torchrun, and each fails after what it started. */
static int launcher_depth(const struct job *job) {
    const struct incident_facts *last = &job->incidents[job->count - 1];
    const char *launcher = last->launch.launcher;
    if (starts_with(launcher, "torch"))
        return 3;
    if (!may_have_peers(&last->launch, last->lost_ranks.count ? 0 : last->rank))
        return 0;
    bool is_scheduler =
        strcmp(launcher, "slurm") == 0 ||
        (share(last->launch.allocation, last->job) && strcmp(launcher, "hydra") != 0);
    return is_scheduler ? 1 : 2;
}

/* A launcher on each node may have rank variables of the same kind as the ranks that it starts. */
static int nesting_depth(const struct job *job) {
    bool has_joined = false;
    for (size_t i = 0; i < job->count; i++)
        has_joined |= job->incidents[i].joined != LIBRARY_NONE;
    return 2 * launcher_depth(job) + has_joined;
}

/* A step such as `srun pgrep` exits with 1 as a matter of course, and a monitor is terminated. */
static int failure_weight(const struct job *job) {
    int weight = 0;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++) {
        if (each->is_child || each->is_clean_exit || !facts_is_end(each))
            continue;
        bool is_severe = each->joined || each->is_mpi_abort || each->reason == REASON_CRASH ||
                         each->reason == REASON_OOM || each->lost_ranks.count;
        weight = MAX(weight, is_severe ? 2
                                       : each->reason == REASON_EXIT &&
                                             !exit_code_is_termination(each->exit_code) &&
                                             strcmp(each->launch.step, SLURM_BATCH_STEP) != 0);
    }
    return weight;
}

bool job_has_failure(const struct job *job) {
    return failure_weight(job) > 0;
}

static bool is_restart_of(const struct job *job, const struct job *earlier) {
    const struct launch *launch = &job->incidents->launch;
    return launch->key == earlier->incidents->launch.key &&
           launch->restart > earlier->incidents->launch.restart &&
           job->started_ns - earlier->time_ns < RESTART_PAUSE_MAX_NS;
}

/* Jobs that only share a name are separate tries of the user's. */
static bool is_of_same_submission(const struct job *job, const struct job *other) {
    const struct incident_facts *a = job->incidents;
    const struct incident_facts *b = other->incidents;
    return a->incident->uid == b->incident->uid &&
           (share(a->launch.allocation, b->launch.allocation) || share(a->run, b->run) ||
            is_restart_of(job, other));
}

const struct job *jobs_first_failed(const struct jobs *jobs, const struct job *newest,
                                    const char *name) {
    const struct job *first = newest;
    for (const struct job *each = jobs->items; each < jobs->items + jobs->count; each++) {
        if ((name && !job_is_named(each, name)) || !is_of_same_submission(newest, each))
            continue;
        int order = COMPARE(failure_weight(each), failure_weight(first));
        if (order > 0 || (order == 0 && failure_weight(each) && each->time_ns < first->time_ns))
            first = each;
    }
    return first;
}

/* A script whose last command failed by itself has that failure, whatever it had launched before.
 */
static int64_t failure_started_ns(const struct job *job) {
    for (size_t i = 0; job->size == 1 && i < job->count; i++)
        if (!job->incidents[i].is_child && job->incidents[i].failed_child &&
            facts_root_cause(&job->incidents[i])->reason == REASON_CRASH)
            return facts_root_cause(&job->incidents[i])->started_ns;
    return job->started_ns;
}

static bool overlap(const struct job *inner, const struct job *outer) {
    return inner->started_ns <= outer->time_ns && inner->time_ns >= outer->started_ns &&
           inner->time_ns >= failure_started_ns(outer);
}

/* The innermost of the jobs that `outer` has started, and the first of those; or else itself. */
static const struct job *innermost(const struct jobs *jobs, const struct job *outer,
                                   const char *name) {
    const struct job *found = outer;
    for (const struct job *each = jobs->items; each < jobs->items + jobs->count; each++)
        if ((!name || job_is_named(each, name)) && job_is_related(outer, each) &&
            nesting_depth(each) > nesting_depth(found) && overlap(each, outer))
            found = each;
    return found;
}

struct nested {
    const struct job *job;
    const char *submission;
    int depth;
};

static int compare_submissions(const struct nested *a, const struct nested *b) {
    int order = COMPARE(a->job->incidents->incident->uid, b->job->incidents->incident->uid);
    return order ? order : strcmp(a->submission, b->submission);
}

static int compare_deepest_first(const void *left, const void *right) {
    const struct nested *a = left;
    const struct nested *b = right;
    int order = compare_submissions(a, b);
    return order ? order : COMPARE(b->depth, a->depth);
}

static bool has_fault(const struct job *job) {
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (!each->is_child &&
            ((each->reason == REASON_CRASH && each->signal) || each->reason == REASON_OOM))
            return true;
    return false;
}

bool *jobs_find_launchers(const struct jobs *jobs) {
    bool *is_launcher = xcalloc(jobs->count + 1, sizeof *is_launcher);
    auto_free struct nested *all = xcalloc(jobs->count + 1, sizeof *all);
    for (size_t i = 0; i < jobs->count; i++) {
        const struct incident_facts *any = jobs->items[i].incidents;
        all[i] = (struct nested){&jobs->items[i],
                                 *any->launch.allocation ? any->launch.allocation : any->run,
                                 nesting_depth(&jobs->items[i])};
    }
    qsort(all, jobs->count, sizeof *all, compare_deepest_first);
    for (size_t i = 0, first = 0; i < jobs->count; i++) {
        const struct job *outer = all[i].job;
        first = compare_submissions(&all[first], &all[i]) ? i : first;
        bool *found = &is_launcher[outer - jobs->items];
        for (size_t j = first; *all[i].submission && all[j].depth > all[i].depth && !*found; j++)
            *found = overlap(all[j].job, outer);
        /* It may be a step that merely ran beside the other. */
        *found = *found && !has_fault(outer);
    }
    return is_launcher;
}

static bool is_reported(const struct jobs *jobs, const struct job *job) {
    for (const struct job *each = jobs->items; each < jobs->items + jobs->count; each++)
        for (size_t i = 0; i < each->count; i++)
            if (each->incidents[i].is_reported &&
                (each == job || share(each->incidents[i].run, job->incidents->run)))
                return true;
    return false;
}

bool jobs_have_failed_script(const struct jobs *jobs) {
    for (size_t i = 0; i < jobs->facts_count; i++) {
        const struct incident_facts *each = &jobs->incidents[i];
        if (strcmp(each->launch.step, SLURM_BATCH_STEP) == 0 && !each->is_child &&
            facts_is_end(each))
            return true;
    }
    return false;
}

/* Of a script's own `exit 1`, or of srun's, there is nothing to tell. */
static bool is_bare_exit(const struct job *job) {
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (strcmp(each->launch.step, SLURM_BATCH_STEP) == 0 && !each->is_child &&
            each->reason == REASON_EXIT &&
            (!each->failed_child || facts_is_launchers_exit(facts_root_cause(each))))
            return true;
    return false;
}

const struct job *jobs_find_unreported(const struct jobs *jobs) {
    const struct job *found = NULL;
    for (const struct job *each = jobs->items; each < jobs->items + jobs->count; each++) {
        if (innermost(jobs, each, NULL) != each || is_reported(jobs, each) || is_bare_exit(each))
            continue;
        /* The first that failed, or else the last, which is where the job was ended. */
        if (!found || failure_weight(each) > failure_weight(found) || !failure_weight(found))
            found = each;
    }
    return found && (failure_weight(found) || jobs_have_failed_script(jobs)) ? found : NULL;
}

const struct job *jobs_find(const struct jobs *jobs, const char *name) {
    for (size_t i = jobs->count; i-- > 0;)
        if (!name || job_is_named(&jobs->items[i], name))
            return innermost(jobs, jobs_first_failed(jobs, &jobs->items[i], name), name);
    return NULL;
}
