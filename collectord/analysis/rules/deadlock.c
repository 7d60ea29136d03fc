/* Each rank waits for another. Those in the commonest call are taken to be where they should be. */
#include "collectord/analysis/rules/rules.h"
#include "collectord/analysis/waits.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"

bool rule_deadlock(const struct job *job, struct finding *finding) {
    __attribute__((cleanup(string_index_done))) struct string_index names = {0};
    auto_free size_t *callers = xcalloc(job->size + 1, sizeof *callers); /* by name */
    size_t most = 0;
    for (size_t i = 0; i < job->size; i++) {
        const struct mpi_position *call = job_call_of(job, i);
        if (!call && job->ranks[i].at[MOMENT_HANG])
            return false;
        size_t count = call ? ++callers[string_index_add(&names, call->name)] : 0;
        most = count > most ? count : most;
    }
    auto_free bool *is_awaited = job_awaited_ranks(job);
    for (size_t bound = most; bound <= most + 1 && !finding->suspects.count; bound++)
        for (size_t i = 0; i < job->size; i++)
            if (is_awaited[i] && job_call_of(job, i) &&
                callers[string_index_add(&names, job_call_of(job, i)->name)] < bound)
                finding_add_suspect(finding, i);
    finding->confidence = CONFIDENCE_LIKELY;
    finding_add_evidence(finding, "every rank waits for another, by the counts of their MPI calls");
    /* A dump may catch a healthy job with every rank in a call. */
    if (finding->cause == CAUSE_HANG)
        finding->cause = CAUSE_DEADLOCK;
    return finding->suspects.count;
}
