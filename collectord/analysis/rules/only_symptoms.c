/* No known rank has a cause, so nobody is named. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

static const struct incident_facts *first_victim(const struct job *job) {
    const struct ending *found = NULL;
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        const struct ending *each = &rank->ending;
        if ((each->suspicion == SUSPICION_SYMPTOM || ending_is_failure(each)) &&
            (!found || found->is_explained > each->is_explained))
            found = each;
    }
    return found ? found->facts : NULL;
}

bool rule_only_symptoms(const struct job *job, struct finding *finding) {
    const struct incident_facts *victim = first_victim(job);
    if (!victim)
        return false;
    size_t unknown = job_count_unknown(job, MOMENT_END);
    auto_free char *how = describe_failure(victim, facts_message(victim));
    finding->cause = job_find_symptom(job, TROUBLE_TIMEOUT) ? CAUSE_HANG : CAUSE_UNKNOWN;
    if (unknown) {
        finding->headline = string_printf(
            "only victims are known here, and the cause is among the other ranks; rank %d %s",
            victim->rank, how);
    } else {
        finding->example = victim;
        finding->advice = job_count_endings(job, SUSPICION_LEFT) ? ADVICE_FIX : ADVICE_RETRY;
        finding->headline =
            string_printf("no rank stands out, and all that failed show only symptoms; rank %d %s",
                          victim->rank, how);
        finding_add_note(
            finding, "%s",
            job_count_endings(job, SUSPICION_LEFT)
                ? "most ranks had finished, so the others may have made a call too many"
            : job_count_endings(job, SUSPICION_VANISHED)
                ? "a rank that was killed may have been the first"
                : "the ranks may have called different collectives; if not, look at the network "
                  "and the GPUs");
    }
    return true;
}
