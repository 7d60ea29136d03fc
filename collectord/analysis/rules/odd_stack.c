/* A few ranks are outside MPI and its like while the rest wait, or else have the rarest stack. */
#include "collectord/analysis/rules/rules.h"
#include "collectord/analysis/waits.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"

static bool is_outside(const struct job *job, size_t rank) {
    const struct incident_facts *hung = job->ranks[rank].at[MOMENT_HANG];
    const struct rank_waits *own = &job->waits[MOMENT_HANG]->ranks[rank];
    /* One that has just finished a call is only between two. */
    return hung && !own->count && (own->is_idle || !own->facts) && !hung->stack.is_communicating &&
           hung->stack.key;
}

static void suspect_rarest(const struct job *job, struct finding *finding) {
    __attribute__((cleanup(string_index_done))) struct string_index keys = {0};
    /* Stacks are numbered from 1, and 0 is no stack. */
    auto_free size_t *stack_of = xcalloc(job->size + 1, sizeof *stack_of);
    auto_free size_t *counts = xcalloc(job->size + 1, sizeof *counts);
    for (size_t i = 0; i < job->size; i++) {
        const struct incident_facts *hung = job->ranks[i].at[MOMENT_HANG];
        if (!hung || !hung->stack.key)
            continue;
        auto_free char *key = string_printf("%lx", hung->stack.key);
        stack_of[i] = 1 + string_index_add(&keys, key);
        counts[stack_of[i]]++;
    }
    size_t least = SIZE_MAX;
    size_t most = 0;
    for (size_t i = 1; i <= keys.count; i++) {
        least = min_size(least, counts[i]);
        most = counts[i] > most ? counts[i] : most;
    }
    for (size_t i = 0; least < most && i < job->size; i++)
        if (counts[stack_of[i]] == least)
            finding_add_suspect(finding, i);
}

bool rule_odd_stack(const struct job *job, struct finding *finding) {
    const struct waits *waits = job->waits[MOMENT_HANG];
    if (!waits_leave_it_to_stacks(waits))
        return false;
    size_t waiting = 0;
    size_t outside = 0;
    for (size_t i = 0; i < job->size; i++) {
        const struct incident_facts *hung = job->ranks[i].at[MOMENT_HANG];
        waiting += hung && hung->stack.is_communicating;
        outside += is_outside(job, i);
    }
    for (size_t i = 0; outside <= waiting && i < job->size; i++)
        if (is_outside(job, i))
            finding_add_suspect(finding, i);
    bool is_by_rarity = !finding->suspects.count && !waits->has_calls;
    if (is_by_rarity)
        suspect_rarest(job, finding);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    finding_add_evidence(finding, "%s %s", who,
                         is_by_rarity ? "had the rarest stack" : "waited for no other rank");
    finding->confidence = CONFIDENCE_LIKELY;
    return finding->suspects.count;
}
