#include "collectord/analysis/verdict.h"

#include "collectord/analysis/gpu_notes.h"
#include "collectord/analysis/hang.h"
#include "collectord/analysis/headline.h"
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
    const struct incident_facts *hang = job_unexplained_hang(job);
    if (match(job, hang, finding)->moment != MOMENT_HANG || !job_newest_at(job, MOMENT_END))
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
    if (hang->reason != REASON_HANG)
        return;
    struct sentence note = *finding_add_note(finding, "a hang was saved at " TIME_MARK
                                                      ", but it does not explain the end");
    memmove(finding->notes + 1, finding->notes, (finding->note_count - 1) * sizeof note);
    finding->notes[0] = (struct sentence){note.text, hang->time_ns};
}

static int64_t collective_of(const struct rank_finding *rank) {
    const struct mpi_position *call = facts_blocked_call(rank->representative);
    return call ? call->sequence : 0;
}

static int compare_places(const struct rank_finding *a, const struct rank_finding *b) {
    int order = COMPARE(a->state, b->state);
    order = order ? order : COMPARE(a->representative->stack.key, b->representative->stack.key);
    /* Failures of two kinds in one place are two groups. */
    if (!order && (a->state == RANK_FAILED || a->state == RANK_SUSPECT))
        order = COMPARE(a->representative->reason, b->representative->reason);
    if (!order && a->state != RANK_CONSEQUENCE && a->state != RANK_TERMINATED)
        order = COMPARE(collective_of(a), collective_of(b));
    return order;
}

static int compare_ranks(const void *left, const void *right) {
    const struct rank_finding *a = left;
    const struct rank_finding *b = right;
    int order = compare_places(a, b);
    return order ? order : COMPARE(a->representative->rank, b->representative->rank);
}

static int compare_groups(const void *left, const void *right) {
    const struct rank_group *a = left;
    const struct rank_group *b = right;
    int order = COMPARE(a->state == RANK_SUSPECT, b->state == RANK_SUSPECT);
    order = order ? order : COMPARE(b->members.count, a->members.count);
    return order ? order : COMPARE(a->first->rank, b->first->rank);
}

static void add_group(struct verdict *verdict, const struct rank_finding *ranks, size_t count) {
    struct rank_group *group = array_push(verdict->groups, verdict->group_count);
    const struct mpi_position *first = facts_blocked_call(ranks->representative);
    *group = (struct rank_group){
        .state = ranks->state, .first = ranks->representative, .call = first ? first->text : NULL};
    for (const struct rank_finding *rank = ranks; rank < ranks + count; rank++) {
        const struct mpi_position *call = facts_blocked_call(rank->representative);
        if (first && strcmp(first->text, call ? call->text : "") != 0)
            group->call = first->name;
        rank_list_add(&group->members, rank->representative->rank);
    }
}

static void group_ranks(struct verdict *verdict) {
    auto_free struct rank_finding *known = NULL;
    size_t count = 0;
    for (size_t i = 0; i < verdict->job->size; i++)
        if (verdict->finding.ranks[i].representative)
            *array_push(known, count) = verdict->finding.ranks[i];
        else
            rank_list_add(&verdict->unknown, (int32_t)i);
    if (!count)
        return;
    qsort(known, count, sizeof *known, compare_ranks);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start; end < count && compare_places(&known[start], &known[end]) == 0;)
            end++;
        add_group(verdict, known + start, end - start);
    }
    qsort(verdict->groups, verdict->group_count, sizeof *verdict->groups, compare_groups);
}

void verdict_judge(struct verdict *verdict, const struct job *job) {
    *verdict = (struct verdict){.job = job};
    apply_rules(job, &verdict->finding);
    finding_note_gpus(&verdict->finding, job);
    group_ranks(verdict);
    if (!verdict->finding.headline)
        verdict->finding.headline = headline_of_places(verdict);
}

void verdict_done(struct verdict *verdict) {
    for (size_t i = 0; i < verdict->group_count; i++)
        rank_list_done(&verdict->groups[i].members);
    free(verdict->groups);
    rank_list_done(&verdict->unknown);
    finding_done(&verdict->finding);
}
