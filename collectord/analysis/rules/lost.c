/* A few ranks left nothing, while the others lost them or waited for them. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

bool rule_lost(const struct job *job, struct finding *finding) {
    size_t unknown = job_count_unknown(job, MOMENT_END);
    size_t waiting = 0;
    for (size_t i = 0; i < job->size; i++) {
        const struct rank *rank = &job->ranks[i];
        waiting += rank->ending.facts && rank->at[MOMENT_END] &&
                   rank->at[MOMENT_END]->stack.is_communicating;
    }
    bool has_symptoms = job_count_endings(job, SUSPICION_SYMPTOM);
    /* Where most ranks are unknown, it is the stores that are missing. */
    if (!unknown || (has_symptoms ? 2 * unknown > job->size
                                  : 2 * unknown >= job->size || waiting < job->size - unknown ||
                                        job_count_endings(job, SUSPICION_DOUBTFUL)))
        return false;
    for (size_t i = 0; i < job->size; i++)
        if (!job->ranks[i].at[MOMENT_END])
            finding_add_suspect(finding, i);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    finding->cause = CAUSE_LOST;
    finding->confidence = CONFIDENCE_LIKELY;
    finding->headline = string_printf(
        "%s left nothing, and the others %s; a node may have failed, or its store may be missing",
        who, has_symptoms ? "show only symptoms" : "were all waiting when they were ended");
    return true;
}
