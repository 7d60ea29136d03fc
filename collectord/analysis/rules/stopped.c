/* A few ranks were stopped, as by SIGSTOP or a debugger, while the job went on. */
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

bool rule_stopped(const struct job *job, struct finding *finding) {
    size_t known = 0;
    for (size_t i = 0; i < job->size; i++) {
        const struct incident_facts *each = finding->ranks[i].representative;
        known += each != NULL;
        if (each && each->is_stopped)
            finding_add_suspect(finding, i);
    }
    /* Ctrl-Z and a scheduler's suspension stop them all. */
    if (!finding->suspects.count || 2 * finding->suspects.count > known)
        return false;
    const struct incident_facts *suspect = finding_suspect(finding);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    auto_free char *line = describe_line(suspect);
    finding->cause = CAUSE_STOPPED;
    finding->headline = string_printf("rank %d on %s was stopped%s, as by SIGSTOP or a debugger",
                                      suspect->rank, suspect->host, line);
    finding_add_evidence(finding, "the kernel showed %s as stopped, and the others as not", who);
    return true;
}
