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

static bool are_all_at(const struct job *job, const struct finding *finding,
                       const struct incident_facts *victim) {
    auto_free char *line = describe_line(victim);
    for (size_t i = 0; i < job->size; i++) {
        auto_free char *other = describe_line(finding->ranks[i].representative);
        if (*other && strcmp(line, other) != 0)
            return false;
    }
    return true;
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
        finding->headline =
            string_printf("no rank stands out, and all that failed show only symptoms; rank %d %s",
                          victim->rank, how);
        const char *note = "all were in the same call, so look at the network and the GPUs";
        finding->advice = ADVICE_RETRY;
        if (job_count_endings(job, SUSPICION_LEFT)) {
            note = "most ranks had finished, so the others may have made a call too many";
            finding->advice = ADVICE_FIX;
        } else if (job_count_endings(job, SUSPICION_VANISHED)) {
            note = "a rank that was killed may have been the first";
        } else if (!are_all_at(job, finding, victim)) {
            note =
                "the ranks were on different lines, so they may have called different collectives";
            finding->advice = ADVICE_NONE;
        }
        finding_add_note(finding, "%s", note);
    }
    return true;
}
