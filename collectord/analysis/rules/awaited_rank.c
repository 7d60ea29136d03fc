/* Others wait for a rank that is in no MPI call. */
#include "collectord/analysis/rules/rules.h"
#include "collectord/analysis/waits.h"
#include "collectord/base/memory.h"

bool rule_awaited_rank(const struct job *job, struct finding *finding) {
    auto_free bool *is_awaited = job_awaited_ranks(job);
    /* Those known to be elsewhere, else those of which nothing is known. */
    for (int known = 1; known >= 0 && !finding->suspects.count; known--)
        for (size_t i = 0; i < job->size; i++)
            if (is_awaited[i] && !job_call_of(job, i) &&
                (job->ranks[i].at[MOMENT_HANG] != NULL) == known)
                finding_add_suspect(finding, i);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    finding_add_evidence(finding, "by the counts of their MPI calls, others wait for %s", who);
    /* A dump may catch a healthy job, in which some ranks always wait. */
    if (finding->cause != CAUSE_HANG || !finding_suspect(finding))
        finding->confidence = CONFIDENCE_LIKELY;
    return finding->suspects.count;
}
