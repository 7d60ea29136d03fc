/* A few ranks exited with code 0, or destroyed their process group, while the others needed them.
 */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

static bool has_left(const struct rank *rank, bool lost_connection) {
    const struct incident_facts *shown = rank->at[MOMENT_END];
    return rank->ending.suspicion == SUSPICION_LEFT ||
           (lost_connection && rank->ending.suspicion < SUSPICION_LEFT && shown &&
            shown->joined == LIBRARY_TORCH && shown->has_left);
}

bool rule_left_early(const struct job *job, struct finding *finding) {
    bool lost_connection = job_find_symptom(job, TROUBLE_LOST);
    size_t symptoms =
        job_count_endings(job, SUSPICION_SYMPTOM) + job_count_endings(job, SUSPICION_DOUBTFUL);
    size_t waiting = 0;
    for (size_t i = 0; i < job->size; i++) {
        const struct rank *rank = &job->ranks[i];
        if (!has_left(rank, lost_connection))
            waiting += rank->at[MOMENT_END] && rank->at[MOMENT_END]->stack.is_communicating;
        else if (rank->ending.suspicion == SUSPICION_LEFT)
            finding_add_ending(finding, &rank->ending);
        else
            finding_add_suspect(finding, i);
    }
    /* If most have finished, it is the rest that have made a call too many. */
    const struct incident_facts *suspect = finding_suspect(finding);
    if (!suspect || !(symptoms || waiting) || 2 * finding->suspects.count > job->size)
        return false;
    bool has_exited = job->ranks[suspect->rank].ending.suspicion == SUSPICION_LEFT;
    /* A victim that catches its symptom in silence leaves in the same way. */
    if (!has_exited && job_count_unknown(job, MOMENT_END))
        return false;
    auto_free char *line = describe_line(suspect);
    finding->cause = (enum cause)REASON_EXIT;
    if (!has_exited || !symptoms || job_count_unknown(job, MOMENT_END))
        finding->confidence = CONFIDENCE_LIKELY;
    finding->headline =
        has_exited ? headline_of_failure(finding)
                   : string_printf("rank %d on %s had destroyed its process group, and was%s",
                                   suspect->rank, suspect->host, *line ? line : " still running");
    finding_add_evidence(finding, "the others went on to a call that needed rank %d",
                         suspect->rank);
    return true;
}
