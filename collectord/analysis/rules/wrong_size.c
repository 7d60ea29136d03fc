/* Ranks got a message of the wrong size. Its sender has noticed nothing, and gone on. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

bool rule_wrong_size(const struct job *job, struct finding *finding) {
    const struct rank *finder = job_find_symptom(job, TROUBLE_MISMATCH);
    if (!finder)
        return false;
    const struct incident_facts *found = finder->ending.facts;
    auto_free char *line = describe_line(found);
    size_t others = 0;
    size_t odd = 0;
    for (size_t i = 0; i < job->size; i++) {
        const struct incident_facts *each = finding->ranks[i].representative;
        auto_free char *own_line = each ? describe_line(each) : NULL;
        const struct signature *signature =
            job->ranks[i].ending.facts ? job->ranks[i].ending.facts->words.signature : NULL;
        if (!each || !((signature && signature->trouble == TROUBLE_MISMATCH) ||
                       (*line && strcmp(line, own_line) == 0))) {
            others++;
            odd = i;
        }
    }
    auto_free char *message = describe_message(facts_message(found));
    finding->cause = CAUSE_MISMATCH;
    finding->advice = ADVICE_FIX;
    finding->example = found;
    /* With one receiver, its buffer is as likely to be wrong as the message. */
    if (others != 1 || job->size < 3 || !finding->ranks[odd].representative ||
        job_count_endings(job, SUSPICION_SYMPTOM) < 2) {
        finding->headline = string_printf(
            "rank %d got a message of the wrong size%s, by its own fault or the sender's%s",
            found->rank, line, message);
        return true;
    }
    finding_add_suspect(finding, odd);
    finding->confidence = CONFIDENCE_LIKELY;
    finding->headline =
        string_printf("rank %zu on %s sent a message of another size than the others expected%s%s",
                      odd, finding_suspect(finding)->host, line, message);
    finding_add_evidence(
        finding, "only rank %zu neither found the mismatch nor was still in that call", odd);
    return true;
}
