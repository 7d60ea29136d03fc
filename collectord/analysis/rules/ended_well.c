/* Every rank that is known to have ended exited with code 0. */
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

bool rule_ended_well(const struct job *job, struct finding *finding) {
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (each->reason == REASON_PEER ||
            (each->rank >= 0 && facts_is_end(each) && !each->is_clean_exit))
            return false;
    finding->cause = CAUSE_NONE;
    finding->headline = xstrdup(
        job_count_unknown(job, MOMENT_END) ? "no rank is known to have failed" : "no rank failed");
    return job->size;
}
