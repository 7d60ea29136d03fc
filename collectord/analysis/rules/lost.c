/* A few ranks left nothing, while the others lost them or waited for them. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/analysis/silent_hosts.h"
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
    __attribute__((cleanup(host_list_done))) struct host_list silent =
        job_silent_hosts(job, unknown);
    for (size_t i = 0; i < silent.count; i++)
        finding_add_host(finding, silent.names[i]);
    for (size_t i = 0; i < job->size; i++)
        if (!job->ranks[i].at[MOMENT_END])
            finding_add_suspect(finding, i);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    finding->cause = CAUSE_LOST;
    finding->confidence = CONFIDENCE_LIKELY;
    auto_free char *hosts = host_list_text(&silent);
    finding->headline = string_printf(
        "%s%s%s left nothing, and the others %s; %s node may have failed, or its store may be "
        "missing",
        who, silent.count ? " on " : "", hosts,
        has_symptoms ? "show only symptoms" : "were all waiting when they were ended",
        silent.count == 1 ? "that" : "a");
    return true;
}
