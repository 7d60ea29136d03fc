/* The waits lead round in a cycle. */
#include <sys/param.h>

#include "collectord/analysis/rules/rules.h"
#include "collectord/analysis/wait_text.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"

#define STEPS_NAMED_MAX 4
#define STEPS_COMPARED_MAX 16

/* The rank that surely holds this one up, or -1. Of several messages some may have arrived. */
static int32_t next_of(const struct rank_waits *own) {
    return own->count && (own->items->is_unmatched || own->count == 1) ? own->items->peer : -1;
}

/* Starts at its lowest rank. Empty if there is none. */
static struct rank_list find_cycle(const struct waits *waits) {
    auto_free size_t *walks = xcalloc(waits->size + 1, sizeof *walks); /* that reached it, from 1 */
    struct rank_list cycle = {0};
    for (size_t start = 0; start < waits->size && !cycle.count; start++) {
        int32_t at = waits->ranks[start].is_long ? (int32_t)start : -1;
        for (; at >= 0 && !walks[at]; at = next_of(&waits->ranks[at]))
            walks[at] = start + 1;
        if (at < 0 || walks[at] != start + 1)
            continue;
        int32_t lowest = at;
        for (int32_t each = next_of(&waits->ranks[at]); each != at;
             each = next_of(&waits->ranks[each]))
            lowest = each < lowest ? each : lowest;
        at = lowest;
        do
            rank_list_add(&cycle, at);
        while ((at = next_of(&waits->ranks[at])) != lowest);
    }
    return cycle;
}

static size_t kind_of(struct string_index *kinds, const struct wait *wait) {
    const struct library_call *call = &wait->call.call;
    auto_free char *key =
        string_printf("%s %d %d", call->name ?: "", call->direction,
                      wait->membership ? wait->membership->members->count->size : 0);
    return string_index_add(kinds, key);
}

/*
 * A rank waits for a message that has always come so far, from one that has gone on to a
 * collective. Either that one has left the message out, or this one has left the collective out.
 * Its other messages tell: they are matched only if it is in step with its peers.
 */
static bool explain_missing_message(const struct waits *waits, int32_t rank,
                                    struct finding *finding) {
    const struct rank_waits *own = &waits->ranks[rank];
    const struct wait *wait = own->items;
    const struct library_call *call = &wait->call.call;
    if (call->direction != DIRECTION_RECEIVES || call->nth <= 1 || !wait->is_unmatched ||
        waits->ranks[wait->peer].items->call.call.direction != DIRECTION_NONE)
        return false;
    bool is_ahead = false;
    for (size_t i = 1; i < own->count; i++)
        is_ahead |=
            own->items[i].is_unmatched && (own->items[i].peer != wait->peer ||
                                           own->items[i].call.call.direction == DIRECTION_SENDS);
    if (own->count == 1) {
        finding_add_evidence(finding, "either rank %d left out a message, or rank %d a collective",
                             wait->peer, rank);
    } else if (is_ahead) {
        finding_add_suspect(finding, (size_t)rank);
        finding_add_evidence(
            finding, "rank %d is a step ahead in its messages, so it left the collective out",
            rank);
    } else {
        finding_add_suspect(finding, (size_t)wait->peer);
        finding_add_evidence(finding,
                             "rank %d had sent %ld such message%s, and went on without this one",
                             wait->peer, call->nth - 1, call->nth == 2 ? "" : "s");
    }
    return true;
}

/* Ranks that make their groups alike, and go the same way, are ahead in all of them or in none. */
static bool go_different_ways(const struct rank_waits *a, const struct rank_waits *b) {
    const struct call_facts *left = a->facts ? a->facts->calls : NULL;
    const struct call_facts *right = b->facts ? b->facts->calls : NULL;
    bool is_ahead = false;
    bool is_behind = false;
    for (size_t i = 0;
         left && right && left->group_count == right->group_count && i < left->group_count; i++) {
        is_ahead |= left->groups[i].sequence > right->groups[i].sequence;
        is_behind |= left->groups[i].sequence < right->groups[i].sequence;
    }
    return is_ahead && is_behind;
}

/* One rank has left out a group's collective, or called two in another order than the others. */
static bool explain_other_order(const struct waits *waits, const struct rank_list *cycle,
                                struct finding *finding) {
    size_t most = 0;
    size_t second_most = 0;
    int32_t odd = -1;
    for (size_t i = 0; cycle->count <= STEPS_COMPARED_MAX && i < cycle->count; i++) {
        const struct rank_waits *own = &waits->ranks[cycle->ranks[i]];
        if (!own->items->call.call.sequence)
            return false;
        size_t count = 0;
        for (size_t other = 0; other < waits->size; other++)
            count += go_different_ways(own, &waits->ranks[other]);
        second_most = MAX(second_most, MIN(count, most));
        odd = count > most ? cycle->ranks[i] : odd;
        most = MAX(most, count);
    }
    if (most < 2 || most < 2 * second_most)
        return false;
    finding_add_suspect(finding, (size_t)odd);
    finding_add_evidence(finding,
                         "rank %d went through its groups in another order than the others", odd);
    return true;
}

/* Those in the commonest kind of call are taken to be where they should be. */
static void suspect_odd_ones(const struct waits *waits, const struct rank_list *cycle,
                             struct finding *finding) {
    __attribute__((cleanup(string_index_done))) struct string_index kinds = {0};
    auto_free size_t *callers = xcalloc(waits->size + 1, sizeof *callers);
    size_t most = 0;
    for (size_t i = 0; i < waits->size; i++)
        callers[waits->ranks[i].count ? kind_of(&kinds, waits->ranks[i].items) : waits->size]++;
    for (size_t i = 0; i < cycle->count; i++) {
        size_t count = callers[kind_of(&kinds, waits->ranks[cycle->ranks[i]].items)];
        most = count > most ? count : most;
    }
    for (size_t i = 0; i < cycle->count; i++)
        if (callers[kind_of(&kinds, waits->ranks[cycle->ranks[i]].items)] < most)
            finding_add_suspect(finding, (size_t)cycle->ranks[i]);
    rank_list_sort(&finding->suspects);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    if (finding->suspects.count)
        finding_add_evidence(finding, "most ranks were in another kind of call than %s", who);
}

static char *describe_cycle(const struct waits *waits, const struct rank_list *cycle) {
    char *text = xstrdup("deadlock: ");
    for (size_t i = 0; i < min_size(cycle->count, STEPS_NAMED_MAX); i++) {
        const struct rank_waits *own = &waits->ranks[cycle->ranks[i]];
        auto_free char *call = describe_wait(own);
        auto_free char *step = string_printf("%srank %d waits for rank %d in %s", i ? "; " : "",
                                             cycle->ranks[i], own->items->peer, call);
        text = reconcat(text, text, step, NULL);
    }
    auto_free char *rest = string_printf("; and so on through %zu ranks", cycle->count);
    return cycle->count > STEPS_NAMED_MAX ? reconcat(text, text, rest, NULL) : text;
}

bool rule_deadlock(const struct job *job, struct finding *finding) {
    const struct waits *waits = job->waits[finding->moment];
    __attribute__((cleanup(rank_list_done))) struct rank_list cycle = find_cycle(waits);
    if (!cycle.count || !waits_may_explain(job, finding->moment, false))
        return false;
    finding->cause = CAUSE_DEADLOCK;
    finding->confidence = CONFIDENCE_LIKELY;
    finding->advice = ADVICE_FIX;
    finding->headline = describe_cycle(waits, &cycle);
    finding->example = finding->ranks[cycle.ranks[0]].representative;
    finding_add_evidence(finding, "by the counts of their calls, each of these waits for the next");
    for (size_t i = 0; i < cycle.count; i++)
        if (explain_missing_message(waits, cycle.ranks[i], finding))
            return true;
    if (explain_other_order(waits, &cycle, finding))
        return true;
    suspect_odd_ones(waits, &cycle, finding);
    /* Where all wait for a first message, as when each receives before it sends, all are to blame.
     */
    bool are_alike = !finding->suspects.count;
    for (size_t i = 0; i < cycle.count; i++) {
        const struct library_call *call = &waits->ranks[cycle.ranks[i]].items->call.call;
        are_alike &= call->direction == DIRECTION_SENDS ||
                     (call->direction == DIRECTION_RECEIVES && call->nth <= 1);
    }
    for (size_t i = 0; are_alike && i < cycle.count; i++)
        finding_add_suspect(finding, (size_t)cycle.ranks[i]);
    rank_list_sort(&finding->suspects);
    return true;
}
