/* A rank failed. The suspects are the hosts' first failures of the most suspicious kind. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

bool rule_first_failure(const struct job *job, struct finding *finding) {
    size_t count;
    auto_free struct ending *firsts = job_first_endings(job, &count);
    if (!count)
        return false;
    for (size_t i = 0; i < count && firsts[i].suspicion == firsts->suspicion; i++)
        finding_add_failure(finding, firsts[i].facts);
    bool has_vanished = firsts->suspicion == SUSPICION_VANISHED;
    finding->order_is_uncertain = finding->suspects.count > 1;
    if (finding->order_is_uncertain)
        finding_add_note(finding,
                         "the order is uncertain: %zu hosts had such a failure, and only their own "
                         "clocks tell them apart",
                         finding->suspects.count);
    else if (has_vanished)
        finding_add_note(finding, "the others were killed straight afterwards, as a launcher does; "
                                  "`kill -9` of the whole job would look the same");
    if (has_vanished && finding_note_missing_rank(finding, job))
        finding->order_is_uncertain = true;
    finding->headline = headline_of_failure(finding);
    return true;
}
