/* No rank is known to have ended badly, whatever was logged and whichever child failed. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

static void note_first_error(const struct job *job, struct finding *finding) {
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (each->rank >= 0 && (each->reason == REASON_ERROR ||
                                (each->is_child && suspicion_of(each) >= SUSPICION_DOUBTFUL))) {
            finding_add_note(
                finding,
                "rank %d went on from an error or a child's failure; see `afterlog show %s`",
                each->rank, each->incident->id);
            return;
        }
}

bool rule_ended_well(const struct job *job, struct finding *finding) {
    size_t early = 0;
    size_t saved = 0;
    bool has_failed_child = false;
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        const struct incident_facts *end = rank->ending.facts;
        bool is_early = end && end->is_early_exit && end->exit_code == 0 &&
                        rank->ending.suspicion != SUSPICION_SYMPTOM &&
                        rank->ending.suspicion != SUSPICION_TERMINATED;
        if (end && !is_early)
            return false;
        early += is_early;
        for (size_t i = 0; i < rank->count; i++) {
            saved += rank->incidents[i].reason == REASON_PEER;
            has_failed_child |= rank->incidents[i].is_child && facts_is_end(&rank->incidents[i]);
        }
    }
    /* A program in which no rank calls MPI_Finalize has lost nothing by that. */
    if (!job->size || (early ? early < job->size : saved && !has_failed_child))
        return false;
    for (size_t i = 0; i < job->size; i++)
        if (finding->ranks[i].representative)
            finding->ranks[i].state =
                early || finding->ranks[i].state == RANK_FINISHED ? RANK_FINISHED : RANK_RUNNING;
    finding->cause = CAUSE_NONE;
    finding->headline = xstrdup(job_count_unknown(job, MOMENT_END) || (saved && !early)
                                    ? "no rank is known to have failed"
                                    : "no rank failed");
    if (early)
        finding_add_note(finding,
                         "every rank exited with code 0, but before MPI_Finalize or its like");
    note_first_error(job, finding);
    return true;
}
