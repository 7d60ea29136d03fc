/* The ranks were only asked to end, or killed together by a scheduler. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

bool rule_ended_from_outside(const struct job *job, struct finding *finding) {
    size_t count;
    auto_free struct ending *firsts = job_first_endings(job, &count);
    if (!count || firsts->suspicion > SUSPICION_VANISHED)
        return false;
    bool is_terminated = firsts[count - 1].suspicion == SUSPICION_TERMINATED;
    /* Hydra answers the death of one rank by killing all at once. Under Slurm that takes a while.
     */
    if (!is_terminated && strcmp(firsts->facts->launch.launcher, "slurm") != 0)
        return false;
    for (size_t i = 0; i < job->size; i++)
        if (finding->ranks[i].state == RANK_CONSEQUENCE)
            finding->ranks[i].state = RANK_TERMINATED;
    finding->cause = is_terminated ? CAUSE_TERMINATED : CAUSE_KILLED;
    finding->headline = string_printf(
        job_count_unknown(job, MOMENT_END)
            ? "no known rank is to blame: they were %s, by their launcher or from outside"
            : "no rank is to blame: the job was %s from outside, as by a time limit or scancel",
        cause_name(finding->cause));
    finding_note_missing_rank(finding, job);
    return true;
}
