#include "collectord/analysis/verdict.h"

#include "collectord/analysis/evidence.h"
#include "collectord/analysis/gpu_notes.h"
#include "collectord/analysis/hang.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/node_advice.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

static const struct rule {
    enum moment moment;
    bool (*judge)(const struct job *job, struct finding *finding);
} rules[] = {
#define ROW(moment, judge) {moment, judge},
    RULES(ROW)
#undef ROW
};

/* The last rule always matches. */
static const struct rule *match(const struct job *job, bool with_hang, struct finding *finding) {
    for (const struct rule *rule = rules;; rule++) {
        if (rule->moment == MOMENT_HANG && !with_hang)
            continue;
        *finding = finding_at(job, rule->moment);
        if (rule->judge(job, finding))
            return rule;
        finding_done(finding);
    }
}

/* A hang that was followed by an end is the verdict only if it lasted until then. */
static void apply_rules(const struct job *job, struct finding *finding) {
    const struct incident_facts *hang = job_has_lost_host(job) ? NULL : job_unexplained_hang(job);
    if (match(job, hang, finding)->moment != MOMENT_HANG || !hang ||
        !job_newest_at(job, MOMENT_END))
        return;
    if (hang_explains_end(job, finding)) {
        finding->cause = finding->cause == CAUSE_REQUEST ? CAUSE_HANG : finding->cause;
        finding_add_note(finding, "this is how the ranks stood at " TIME_MARK
                                  ", and they had not moved on when the job ended")
            ->time_ns = hang->time_ns;
        return;
    }
    finding_done(finding);
    match(job, false, finding);
    if (hang->reason != REASON_HANG || finding->cause == CAUSE_HANG ||
        finding->cause == CAUSE_DEADLOCK || finding->cause == CAUSE_MISMATCH)
        return;
    struct sentence note = *finding_add_note(finding, "a hang was saved at " TIME_MARK
                                                      ", but it does not explain the end");
    memmove(finding->notes + 1, finding->notes, (finding->note_count - 1) * sizeof note);
    finding->notes[0] = (struct sentence){note.text, hang->time_ns};
}

void verdict_judge(struct verdict *verdict, const struct job *job) {
    *verdict = (struct verdict){.job = job};
    struct finding *finding = &verdict->finding;
    apply_rules(job, finding);
    finding_conclude(finding, job);
    finding_note_gpus(finding, job);
    finding_weigh_nodes(finding, job);
    verdict->groups = groups_of(job, finding, &verdict->group_count);
    for (size_t i = 0; i < job->size; i++)
        if (!finding->ranks[i].representative)
            rank_list_add(&verdict->unknown, (int32_t)i);
    if (!finding->headline)
        finding->headline = headline_of_places(finding, verdict->groups, verdict->group_count);
}

bool verdict_is_imposed_end(const struct verdict *verdict) {
    enum cause cause = verdict->finding.cause;
    return (cause == CAUSE_TERMINATED || cause == CAUSE_KILLED) &&
           !verdict->finding.suspects.count && !verdict->unknown.count;
}

void verdict_done(struct verdict *verdict) {
    for (size_t i = 0; i < verdict->group_count; i++)
        rank_list_done(&verdict->groups[i].members);
    free(verdict->groups);
    rank_list_done(&verdict->unknown);
    finding_done(&verdict->finding);
}
