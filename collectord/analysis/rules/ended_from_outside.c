/* What is left: the ranks were asked to end, killed together, or only saved as peers. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"
#include <signal.h>

bool rule_ended_from_outside(const struct job *job, struct finding *finding) {
    size_t terminated = job_count_endings(job, SUSPICION_TERMINATED);
    size_t killed = job_count_endings(job, SUSPICION_VANISHED);
    bool has_unknown = job_count_unknown(job, MOMENT_END);
    if (!terminated && !killed && !job_count_endings(job, SUSPICION_STRUCK)) {
        finding->headline = xstrdup(
            job->size
                ? "no rank is known to have failed; the incident that explains these is missing"
                : "none of its processes had a rank");
        return true;
    }
    for (size_t i = 0; i < job->size; i++) {
        if (finding->ranks[i].state == RANK_CONSEQUENCE)
            finding->ranks[i].state = RANK_TERMINATED;
        const struct ending *ending = &job->ranks[i].ending;
        terminated +=
            ending->suspicion == SUSPICION_STRUCK && ending->facts->reason == REASON_TERMINATED;
    }
    finding->cause = terminated ? CAUSE_TERMINATED : CAUSE_KILLED;
    finding->headline = string_printf(
        has_unknown ? "no known rank is to blame: they were %s, by their launcher or from outside"
        : terminated
            ? "no rank is to blame: the job was %s from outside, as by a time limit or scancel"
            : "no rank stands out: all were %s, from outside or by their launcher after the first",
        cause_name(finding->cause));
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        char name[SIGNAL_TEXT_SIZE];
        int signal = rank->ending.facts ? rank->ending.facts->signal : 0;
        if (signal == SIGALRM || signal == SIGVTALRM || signal == SIGPROF) {
            finding_add_note(finding,
                             "rank %d was ended by %s, which the program may have asked for itself",
                             rank->ending.facts->rank, signal_text(signal, name));
            break;
        }
    }
    if (has_unknown)
        finding_add_note(finding, "a rank of which nothing is known may have ended first: its "
                                  "node's store may be missing");
    return true;
}
