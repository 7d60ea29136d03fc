#include "collectord/analysis/jobs.h"

#include "collectord/analysis/rank_stack.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "shm/format/names.h"
#include "shm/job/launch.h"

/* A shorter prefix of an id could be a job's number. */
#define ID_PREFIX_MIN 6

static void load_facts(void *context, size_t index) {
    struct jobs *jobs = context;
    struct incident *incident = &jobs->catalog.incidents[index];
    if (incident_load(incident) && incident->summary->launch)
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

/*
 * A launcher may use a name again. A second process with the same rank shows that, and the new job
 * begins at the longest pause between the two starts. Returns how many belong to the first job.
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
        if (!facts_is_same_process(&incidents[earlier], each)) {
            size_t split = earlier + 1;
            for (size_t i = split + 1; i <= end; i++)
                if (incidents[i].started_ns - incidents[i - 1].started_ns >
                    incidents[split].started_ns - incidents[split - 1].started_ns)
                    split = i;
            return split;
        }
        newest[number] = end;
    }
    return end;
}

void jobs_sort_out(struct jobs *jobs, const struct loader *loader) {
    jobs->frames = stacks_new();
    jobs->incidents = xcalloc(jobs->catalog.count + 1, sizeof *jobs->incidents);
    loader->for_each("Reading incidents", jobs->catalog.count, load_facts, jobs);
    for (size_t i = 0; i < jobs->catalog.count; i++) {
        const struct incident *incident = &jobs->catalog.incidents[i];
        if (jobs->incidents[i].incident)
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
    struct stacks *pool;
    const struct loader *loader;
};

static void load_stack(void *context, size_t index) {
    const struct stack_loading *loading = context;
    struct incident_facts *facts = &loading->job->incidents[index];
    /* A job may be dumped many times, and only each process's last dump counts. */
    if (facts->rank < 0 || !facts->has_stack ||
        (facts_is_at(facts, MOMENT_HANG) && job_has_newer(loading->job, facts, MOMENT_HANG)))
        return;
    auto_free char *problem = NULL;
    facts->stack = rank_stack_read(facts, loading->pool, &problem);
    if (problem)
        loading->loader->on_damage(facts->incident, problem);
}

void jobs_load_ranks(struct jobs *jobs, const struct job *job, const struct loader *loader) {
    struct stack_loading loading = {&jobs->items[job - jobs->items], jobs->frames, loader};
    loader->for_each("Reading stacks", job->count, load_stack, &loading);
    job_index_ranks(loading.job);
}

void jobs_done(struct jobs *jobs) {
    for (size_t i = 0; i < jobs->facts_count; i++)
        facts_done(&jobs->incidents[i]);
    for (size_t i = 0; i < jobs->count; i++)
        job_done(&jobs->items[i]);
    free(jobs->incidents);
    free(jobs->items);
    stacks_free(jobs->frames);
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
static int nesting_depth(const struct job *job) {
    const struct incident_facts *last = &job->incidents[job->count - 1];
    if (!may_have_peers(&last->launch, last->rank))
        return strcmp(last->launch.launcher, "torchrun") == 0 ? 3 : 0;
    if (strcmp(last->launch.launcher, "torchrun") == 0)
        return 3;
    return share(last->launch.allocation, last->job) && strcmp(last->launch.launcher, "hydra") != 0
               ? 1
               : 2;
}

const struct job *jobs_find(const struct jobs *jobs, const char *name) {
    const struct job *found = NULL;
    for (size_t i = jobs->count; i-- > 0;) {
        const struct job *each = &jobs->items[i];
        if ((!name || job_is_named(each, name)) &&
            (!found || (job_is_related(found, each) && nesting_depth(each) > nesting_depth(found) &&
                        each->time_ns >= found->started_ns)))
            found = each;
    }
    return found;
}
