/* No rank ended badly, but one logged an error or outlived a child's failure. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"

bool rule_first_error(const struct job *job, struct finding *finding) {
    const struct incident_facts *first = NULL;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (each->rank >= 0 &&
            (each->reason == REASON_ERROR || suspicion_of(each) > SUSPICION_TERMINATED) &&
            (!first || each->time_ns < first->time_ns))
            first = each;
    if (!first)
        return false;
    finding_add_failure(finding, first);
    finding->headline = headline_of_failure(finding);
    return true;
}
