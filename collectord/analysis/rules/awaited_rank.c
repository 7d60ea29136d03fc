/* The waits lead, through any groups, to a few ranks that wait for nobody. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/analysis/wait_text.h"
#include "collectord/base/memory.h"

/* From the best suspect to none. */
enum standing {
    STANDING_OUTSIDE,
    STANDING_ELSEWHERE, /* than in the calls of its own that have not finished */
    STANDING_UNKNOWN,
    STANDING_INNOCENT,
};

static enum standing standing_of(const struct job *job, enum moment moment, size_t number,
                                 bool has_timeout) {
    const struct rank_waits *own = &job->waits[moment]->ranks[number];
    const struct rank *rank = &job->ranks[number];
    const struct incident_facts *shown = rank->at[moment];
    if (!own->is_awaited)
        return STANDING_INNOCENT;
    /* At the end, a rank that left nothing is lost, which has a rule of its own. */
    if (!shown)
        return moment == MOMENT_HANG ? STANDING_UNKNOWN : STANDING_INNOCENT;
    if (own->is_elsewhere)
        return STANDING_ELSEWHERE;
    if (!own->facts)
        return shown->stack.is_communicating ? STANDING_INNOCENT : STANDING_OUTSIDE;
    /* A rank that goes on with other calls is to blame only if its peers have timed out over it. */
    bool may_be_busy = has_timeout && rank->ending.suspicion != SUSPICION_VANISHED;
    if (own->count || own->facts->calls->wait_count || !(own->is_idle || may_be_busy) ||
        (moment == MOMENT_END && rank->ending.suspicion == SUSPICION_SYMPTOM))
        return STANDING_INNOCENT;
    /* In a call that is not recorded it may be waiting too, as for a lock or a store. */
    return shown->stack.is_communicating ? STANDING_INNOCENT : STANDING_OUTSIDE;
}

bool rule_awaited_rank(const struct job *job, struct finding *finding) {
    enum moment moment = finding->moment;
    const struct waits *waits = job->waits[moment];
    if (!waits->has_long || !waits_may_explain(job, moment, false))
        return false;
    bool has_timeout = moment == MOMENT_END && job_find_symptom(job, TROUBLE_TIMEOUT);
    enum standing best = STANDING_INNOCENT;
    size_t waiting = 0;
    for (size_t i = 0; i < job->size; i++) {
        enum standing standing = standing_of(job, moment, i, has_timeout);
        best = standing < best ? standing : best;
        waiting += waits->ranks[i].count > 0;
    }
    for (size_t i = 0; best != STANDING_INNOCENT && i < job->size; i++)
        if (standing_of(job, moment, i, has_timeout) == best)
            finding_add_suspect(finding, i);
    /* Where one waits for many, as a master does, it is their work that takes long. */
    if (!finding->suspects.count || finding->suspects.count > waiting)
        return false;
    const struct incident_facts *suspect = finding_suspect(finding);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    auto_free char *message = describe_message(suspect ? suspect->words.text : NULL);
    bool is_hang = finding->cause == CAUSE_HANG || has_timeout;
    if (moment == MOMENT_END || job_newest_at(job, moment)->reason == REASON_STALL)
        finding->cause = CAUSE_HANG;
    finding->confidence =
        is_hang && best == STANDING_OUTSIDE ? CONFIDENCE_CERTAIN : CONFIDENCE_LIKELY;
    finding->headline = headline_of_waits(job, finding);
    finding_add_evidence(finding, "by the counts of their calls, the waits lead to %s%s", who,
                         !suspect || best == STANDING_ELSEWHERE ? "" : ", which waited for nobody");
    if (!is_hang)
        finding_add_evidence(finding, "the wait was far longer than the job's earlier ones");
    if (suspect && suspect->words.is_error)
        finding_add_evidence(finding, "its last error was%s", message);
    return true;
}
