/* A rank has a cause that no earlier trouble explains. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

/* Clocks only put the suspects of several hosts in order. */
static int compare_times(const void *a, const void *b) {
    return COMPARE(((const struct ending *)a)->began_ns, ((const struct ending *)b)->began_ns);
}

/* A failure inside MPI or its like may be a symptom, and is one if anything else could cause it. */
static bool has_other_explanation(const struct job *job) {
    /* A rank that was killed with no stack was not seen alive after the failure. */
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++)
        if (rank->ending.suspicion == SUSPICION_VANISHED &&
            !(rank->at[MOMENT_END] && rank->at[MOMENT_END]->stack.key))
            return true;
    return job_count_unknown(job, MOMENT_END) || job_count_endings(job, SUSPICION_DOUBTFUL) > 1 ||
           job_count_endings(job, SUSPICION_STRUCK) || job_count_endings(job, SUSPICION_LEFT) ||
           job_find_symptom(job, TROUBLE_TIMEOUT) || job_find_symptom(job, TROUBLE_MISMATCH);
}

/* A master may end the job for an error that a worker has reported to it. */
static void add_error_of_another(const struct job *job, struct finding *finding) {
    const struct incident_facts *suspect = finding_suspect(finding);
    for (size_t i = 0; suspect->reason == REASON_EXIT && i < job->size; i++) {
        const struct incident_facts *other = job->ranks[i].at[MOMENT_END];
        if (!other || job->ranks[i].ending.suspicion >= SUSPICION_SYMPTOM || !other->words.is_error)
            continue;
        auto_free char *message = describe_message(other->words.text);
        finding_add_evidence(finding, "but rank %zu had printed an error%s", i, message);
        finding->confidence = CONFIDENCE_LIKELY;
        return;
    }
}

bool rule_own_failure(const struct job *job, struct finding *finding) {
    enum suspicion highest = has_other_explanation(job) ? SUSPICION_GAVE_UP : SUSPICION_DOUBTFUL;
    auto_free struct ending *causes = xcalloc(job->size + 1, sizeof *causes);
    size_t count = 0;
    bool others_may_follow = false;
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        others_may_follow |=
            rank->at[MOMENT_END] && rank->at[MOMENT_END]->stack.is_importing && !rank->ending.facts;
        if (rank->ending.is_explained || rank->ending.suspicion < highest)
            continue;
        count = rank->ending.suspicion > highest ? 0 : count;
        highest = rank->ending.suspicion;
        causes[count++] = rank->ending;
    }
    if (!count)
        return false;
    qsort(causes, count, sizeof *causes, compare_times);
    for (size_t i = 0; i < count; i++)
        finding_add_ending(finding, &causes[i]);
    finding->order_is_uncertain = count > 1;
    /* With no other rank to compare, all may have failed alike. */
    others_may_follow |= job->size > 1 && job_count_unknown(job, MOMENT_END) >= job->size - 1;
    if (highest == SUSPICION_DOUBTFUL || others_may_follow)
        finding->confidence = CONFIDENCE_LIKELY;
    finding->advice = ADVICE_FIX;
    finding->headline = headline_of_failure(finding);
    if (count > 1)
        finding_add_evidence(finding,
                             "the order is uncertain: %zu hosts had such a failure, and only their "
                             "own clocks tell them apart",
                             count);
    else
        finding_add_evidence(finding,
                             "rank %d failed by itself, and no earlier trouble explains that",
                             causes->facts->rank);
    add_error_of_another(job, finding);
    return true;
}
