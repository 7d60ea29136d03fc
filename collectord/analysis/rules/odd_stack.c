/* A few ranks are outside MPI and its like while the rest wait, or else have the rarest stack. */
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"

static bool is_outside(const struct incident_facts *hung) {
    return hung && !hung->stack.is_communicating && (hung->stack.key || hung->mpi);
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
    size_t waiting = 0;
    size_t outside = 0;
    for (size_t i = 0; i < job->size; i++) {
        const struct incident_facts *hung = job->ranks[i].at[MOMENT_HANG];
        waiting += hung && hung->stack.is_communicating;
        outside += is_outside(hung);
    }
    for (size_t i = 0; outside <= waiting && i < job->size; i++)
        if (is_outside(job->ranks[i].at[MOMENT_HANG]))
            finding_add_suspect(finding, i);
    bool is_by_rarity = !finding->suspects.count;
    if (is_by_rarity)
        suspect_rarest(job, finding);
    auto_free char *who = rank_list_phrase(&finding->suspects);
    finding_add_evidence(finding, "%s %s", who,
                         is_by_rarity ? "had the rarest stack" : "waited for no other rank");
    finding->confidence = CONFIDENCE_LIKELY;
    return finding->suspects.count;
}
