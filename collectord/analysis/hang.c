#include "collectord/analysis/hang.h"

#include "collectord/analysis/endings.h"
#include "collectord/analysis/waits.h"

/* Goes by the clock of the failure's host, if that host has saved the hang too. */
static bool precedes_hang(const struct job *job, const struct ending *failure,
                          const struct incident_facts *newest) {
    const struct incident_facts *local = NULL;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (each->reason == newest->reason && facts_is_same_host(each, failure->facts) &&
            (!local || each->time_ns > local->time_ns))
            local = each;
    return failure->began_ns < (local ? local : newest)->time_ns;
}

const struct incident_facts *job_unexplained_hang(const struct job *job) {
    const struct incident_facts *hang = job_newest_at(job, MOMENT_HANG);
    for (const struct rank *rank = job->ranks; hang && rank < job->ranks + job->size; rank++)
        if (rank->ending.suspicion >= SUSPICION_VANISHED &&
            rank->ending.suspicion != SUSPICION_LEFT && precedes_hang(job, &rank->ending, hang))
            return NULL;
    return hang;
}

/* A scheduler continues a stopped process in order to end it, and it then runs for a moment. */
static bool has_run_since_stop(const struct incident_facts *stopped,
                               const struct incident_facts *later) {
    const struct rhythm *rhythm = &later->words.rhythm;
    return rhythm->last_ns > stopped->time_ns &&
           later->time_ns - stopped->time_ns - rhythm->longest_pause_ns > NS_PER_SECOND;
}

/* Where calls are recorded, printing is no progress. */
static bool has_moved_between(const struct incident_facts *hung,
                              const struct incident_facts *later) {
    if (hung->is_stopped)
        return has_run_since_stop(hung, later);
    bool has_calls = hung->calls && later->calls && later->calls->group_count;
    return (has_calls ? later->calls->progress_ns : later->last_record_ns) > hung->time_ns ||
           (later->stack.key && later->stack.key != hung->stack.key && !has_calls);
}

static bool has_moved_on(const struct rank *rank) {
    const struct incident_facts *hung = rank->at[MOMENT_HANG];
    for (const struct incident_facts *later = hung + 1; later < rank->incidents + rank->count;
         later++)
        if (facts_is_same_process(later, hung) && has_moved_between(hung, later))
            return true;
    return false;
}

bool hang_explains_end(const struct job *job, const struct finding *finding) {
    /* Ranks may have waited for one that was only slow, and that went on to fail. */
    if (job_count_endings(job, SUSPICION_FAULT) || job_count_endings(job, SUSPICION_GAVE_UP))
        return false;
    /* The end may show a rank that was not saved with the others. */
    if (finding->cause == CAUSE_SLOW ||
        (job->waits[MOMENT_END]->has_long && !finding_suspect(finding)))
        return false;
    for (size_t i = 0; i < job->size; i++)
        if (job->ranks[i].at[MOMENT_HANG] &&
            (!finding->suspects.count || finding->ranks[i].state == RANK_SUSPECT) &&
            has_moved_on(&job->ranks[i]))
            return false;
    /* A dump in which nobody stood out shows no hang. */
    return finding->suspects.count ||
           (finding->cause == CAUSE_HANG && !job_count_endings(job, SUSPICION_SYMPTOM));
}
