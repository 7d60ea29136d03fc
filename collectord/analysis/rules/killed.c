/* One rank was killed or terminated, and nothing else explains that. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

static const struct ending *only_ending(const struct job *job, enum suspicion suspicion,
                                        bool must_be_first) {
    const struct ending *found = NULL;
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        if (rank->ending.suspicion != suspicion || (must_be_first && !rank->ending.is_first))
            continue;
        if (found)
            return NULL;
        found = &rank->ending;
    }
    return found;
}

/* A launcher kills the other ranks too, so a kill that no neighbour outlived counts only if all
 * ranks are known and nothing else went wrong. */
static const struct ending *unexplained_kill(const struct job *job) {
    if (job_count_unknown(job, MOMENT_END) || job_count_endings(job, SUSPICION_LEFT) ||
        job_find_symptom(job, TROUBLE_TIMEOUT) || job_find_symptom(job, TROUBLE_MISMATCH))
        return NULL;
    /* A request to end that did not come from a rank's launcher was for the whole job. */
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++)
        if (rank->ending.suspicion == SUSPICION_TERMINATED && rank->ending.facts->sender > 0)
            return NULL;
    /* A doubtful failure may be why the launcher killed, unless that asks ranks to end first. */
    if (job_count_endings(job, SUSPICION_DOUBTFUL) &&
        !job_count_endings(job, SUSPICION_TERMINATED) && !job_find_symptom(job, TROUBLE_LOST))
        return NULL;
    const struct ending *alone = only_ending(job, SUSPICION_VANISHED, false);
    bool is_slurm = strcmp(job->incidents->launch.launcher, "slurm") == 0;
    /* A process's sockets close before its death is known, so a victim may seem the earlier. */
    if (alone && (job->size > 1 || !is_slurm))
        return alone->is_first || job_find_symptom(job, TROUBLE_LOST) ? alone : NULL;
    /* Hydra answers a death by killing all at once, and one collector sees which came first. */
    const struct ending *first = only_ending(job, SUSPICION_VANISHED, true);
    return job->host_count == 1 && !is_slurm ? first : NULL;
}

bool rule_killed(const struct job *job, struct finding *finding) {
    const struct ending *struck = only_ending(job, SUSPICION_STRUCK, false);
    const struct ending *ending = struck ? struck : unexplained_kill(job);
    if (!ending)
        return false;
    finding_add_ending(finding, ending);
    finding->headline = headline_of_failure(finding);
    bool is_alone = job_count_endings(job, SUSPICION_VANISHED) == 1;
    bool was_missed = is_alone && job_find_symptom(job, TROUBLE_LOST);
    if ((!struck && !was_missed && job->size > 1) || job_count_unknown(job, MOMENT_END))
        finding->confidence = CONFIDENCE_LIKELY;
    finding_add_evidence(finding, "%s",
                         struck ? "the signal went to that rank alone, before any other had failed"
                         : is_alone
                             ? "no other rank was killed, and none had failed"
                             : "it died first, and the others were killed straight afterwards, as "
                               "a launcher does; `kill -9` of the whole job would look the same");
    return true;
}
