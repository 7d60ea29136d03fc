/* A host has said after its reboot that it had ranks of the job. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

/* The node may have gone down while the job was ending of that. */
static bool has_other_cause(const struct job *job) {
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++)
        if (rank->ending.suspicion == SUSPICION_FAULT && !rank->ending.is_explained)
            return true;
    return false;
}

bool rule_went_down(const struct job *job, struct finding *finding) {
    if (!job_has_lost_host(job) || has_other_cause(job))
        return false;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++) {
        size_t before = finding->suspects.count;
        for (size_t i = 0; i < each->lost_ranks.count; i++)
            if (!job->ranks[each->lost_ranks.ranks[i]].ending.facts)
                finding_add_suspect(finding, (size_t)each->lost_ranks.ranks[i]);
        if (finding->suspects.count > before)
            finding_add_host(finding, each->host);
    }
    if (!finding->suspects.count)
        return false;
    rank_list_sort(&finding->suspects);
    auto_free char *hosts = host_list_text(&finding->suspect_hosts);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    finding->cause = CAUSE_LOST;
    finding->headline = string_printf("%s went down, with %s", hosts, who);
    finding_add_evidence(finding, "the collector there found the job unfinished after a reboot");
    return true;
}
