/* A hang or a dump in which no rank stands out. */
#include "collectord/analysis/rules/rules.h"

bool rule_no_outlier(const struct job *job, struct finding *finding) {
    (void)job;
    (void)finding;
    return true;
}
