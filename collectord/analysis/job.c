#include "collectord/analysis/job.h"

#include "collectord/analysis/endings.h"
#include "collectord/analysis/waits.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include <sys/param.h>

/* For hosts' clocks to differ, and for a user to dump one node after another. */
#define SAME_MOMENT_NS (60 * NS_PER_SECOND)

static int compare_ranks(const void *left, const void *right) {
    const struct incident_facts *a = left;
    const struct incident_facts *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->time_ns, b->time_ns);
}

struct job job_of(struct incident_facts *incidents, size_t count) {
    const struct launch *launch = &incidents->launch;
    bool shows_step = *launch->step && strcmp(launch->step, incidents->job) != 0 &&
                      strcmp(launch->launcher, "torchrun") != 0;
    struct job job = {
        incidents, count,
        concat(incidents->job, shows_step ? "." : "", shows_step ? launch->step : "", NULL),
        .started_ns = incidents->started_ns};
    int64_t back_up_ns = 0; /* when a node that went down came back, which may be days later */
    for (const struct incident_facts *each = incidents; each < incidents + count; each++) {
        const struct rank_list *lost = &each->lost_ranks;
        int32_t rank = lost->count ? lost->ranks[lost->count - 1] : each->rank;
        size_t size = each->launch.size > rank ? (size_t)each->launch.size : (size_t)rank + 1;
        job.size = rank >= 0 && size > job.size ? size : job.size;
        int64_t *newest_ns = lost->count ? &back_up_ns : &job.time_ns;
        *newest_ns = MAX(*newest_ns, each->time_ns);
    }
    job.time_ns = job.time_ns ? job.time_ns : back_up_ns;
    qsort(incidents, count, sizeof *incidents, compare_ranks);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && incidents[end].rank == incidents[first].rank)
            end++;
        facts_join_children(incidents + first, end - first);
    }
    return job;
}

bool facts_is_at(const struct incident_facts *facts, enum moment moment) {
    return moment == MOMENT_HANG
               ? facts->reason == REASON_HANG || facts->reason == REASON_REQUEST ||
                     (facts->reason == REASON_STALL && !facts->is_outlived)
               : facts_is_end(facts) || facts->reason == REASON_PEER;
}

bool job_has_newer(const struct job *job, const struct incident_facts *facts, enum moment moment) {
    for (const struct incident_facts *later = facts + 1;
         later < job->incidents + job->count && later->rank == facts->rank; later++)
        if (facts_is_at(later, moment) && facts_is_same_process(later, facts) &&
            later->has_stack >= facts->has_stack)
            return true;
    return false;
}

/* A rank may be a script, its program and that one's helpers. The program matters. */
static int interest(const struct incident_facts *facts) {
    const struct rank_stack *stack = &facts->stack;
    if (facts->is_clean_exit)
        return -1;
    bool has_joined = facts->joined || stack->is_communicating || facts->calls;
    bool is_at_work = stack->key && !stack->waits_for_child;
    /* A worker has lines as its rank does, but a script only waits. */
    return 32 * (stack->key && has_joined) +
           16 * (is_at_work && stack->has_lines && !facts->is_child) + 8 * stack->has_lines +
           4 * is_at_work + 2 * (stack->key != 0) + !facts->is_child;
}

/* Older snapshots show the same moment as the newest only if its ranks have stood still since. */
static void drop_stale_snapshots(struct job *job) {
    const struct incident_facts *newest = job_newest_at(job, MOMENT_HANG);
    int64_t still_since_ns = 0;
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        const struct incident_facts *each = rank->at[MOMENT_HANG];
        if (each && newest->time_ns - each->time_ns <= SAME_MOMENT_NS)
            still_since_ns =
                MAX(still_since_ns, each->calls ? each->calls->progress_ns : each->time_ns);
    }
    for (struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++)
        if (rank->at[MOMENT_HANG] && rank->at[MOMENT_HANG]->time_ns <
                                         MIN(still_since_ns, newest->time_ns) - SAME_MOMENT_NS) {
            rank->at[MOMENT_HANG] = NULL;
            job->stale_count++;
        }
}

void job_index_ranks(struct job *job) {
    __attribute__((cleanup(string_index_done))) struct string_index hosts = {0};
    job->ranks = xcalloc(job->size + 1, sizeof *job->ranks);
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++) {
        string_index_add(&hosts, each->host);
        if (each->rank < 0)
            continue;
        struct rank *rank = &job->ranks[each->rank];
        if (!rank->count++)
            rank->incidents = each;
        for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
            if (facts_is_at(each, moment) && !job_has_newer(job, each, moment) &&
                (!rank->at[moment] || interest(each) > interest(rank->at[moment])))
                rank->at[moment] = each;
    }
    job->host_count = hosts.count;
    drop_stale_snapshots(job);
    job_find_endings(job);
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
        job->waits[moment] = waits_new(job, moment);
}

void job_done(struct job *job) {
    free(job->name);
    free(job->ranks);
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
        waits_free(job->waits[moment]);
}

const struct incident_facts *job_newest_at(const struct job *job, enum moment moment) {
    const struct incident_facts *found = NULL;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (each->rank >= 0 && facts_is_at(each, moment) &&
            (!found || each->time_ns > found->time_ns))
            found = each;
    return found;
}

size_t job_count_unknown(const struct job *job, enum moment moment) {
    size_t count = 0;
    for (size_t i = 0; i < job->size; i++)
        count += !job->ranks[i].at[moment];
    return count;
}

bool job_has_lost_host(const struct job *job) {
    for (size_t i = 0; i < job->count && job->incidents[i].rank < 0; i++)
        if (job->incidents[i].lost_ranks.count)
            return true;
    return false;
}
