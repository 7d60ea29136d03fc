/* What no other rule explains: only peers were found, or no process had a rank. */
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

bool rule_unexplained(const struct job *job, struct finding *finding) {
    finding->cause = CAUSE_UNKNOWN;
    finding->headline = xstrdup(
        job->size ? "no rank is known to have failed; the incident that explains these is missing"
                  : "none of its processes had a rank");
    return true;
}
