#include "collectord/analysis/groups.h"

#include "collectord/base/memory.h"

static int64_t collective_of(const struct rank_finding *rank) {
    const struct library_call *call = facts_awaited_call(rank->representative);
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

static void fill_group(struct rank_group *group, const struct rank_finding *ranks, size_t count) {
    const struct incident_facts *first = ranks->representative;
    const char *text = facts_awaited_call(first) ? first->calls->text : NULL;
    *group = (struct rank_group){.state = ranks->state, .first = first, .call = text};
    for (const struct rank_finding *rank = ranks; rank < ranks + count; rank++) {
        const struct incident_facts *each = rank->representative;
        if (text && (!facts_awaited_call(each) || strcmp(text, each->calls->text) != 0))
            group->call = first->calls->current.call.name;
        rank_list_add(&group->members, rank->representative->rank);
    }
}

struct rank_group *groups_of(const struct job *job, const struct finding *finding, size_t *count) {
    auto_free struct rank_finding *known = xcalloc(job->size + 1, sizeof *known);
    size_t known_count = 0;
    for (size_t i = 0; i < job->size; i++)
        if (finding->ranks[i].representative)
            known[known_count++] = finding->ranks[i];
    qsort(known, known_count, sizeof *known, compare_ranks);
    struct rank_group *groups = NULL;
    *count = 0;
    for (size_t start = 0, end; start < known_count; start = end) {
        for (end = start; end < known_count && compare_places(&known[start], &known[end]) == 0;)
            end++;
        fill_group(array_push(groups, *count), known + start, end - start);
    }
    if (groups)
        qsort(groups, *count, sizeof *groups, compare_groups);
    return groups;
}
