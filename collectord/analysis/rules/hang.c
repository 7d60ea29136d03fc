#include "collectord/analysis/rules/hang.h"

#include "collectord/analysis/rules/collectives.h"
#include "collectord/model/json_values.h"

#define FOREACH_KNOWN(rank, verdict)                                 \
    for (struct rank * (rank) = (verdict)->ranks;                    \
         (rank) < (verdict)->ranks + (verdict)->job->size; (rank)++) \
        if ((rank)->representative)

static void name_key(char name[20], const struct rank *rank) {
    snprintf(name, 20, "%lx", rank->stack.key);
}

/* The ranks whose stack is the rarest, if another is commoner. */
static void accuse_odd_stacks(struct verdict *verdict) {
    json_auto_t *counts = json_object();
    char name[20];
    FOREACH_KNOWN(rank, verdict) {
        name_key(name, rank);
        if (rank->stack.key)
            json_object_set_new(counts, name, json_integer(member_integer(counts, name) + 1));
    }
    json_int_t least = INT32_MAX;
    json_int_t most = 0;
    const char *key;
    const json_t *count;
    json_object_foreach (counts, key, count) {
        least = json_integer_value(count) < least ? json_integer_value(count) : least;
        most = json_integer_value(count) > most ? json_integer_value(count) : most;
    }
    FOREACH_KNOWN(rank, verdict) {
        name_key(name, rank);
        if (least < most && member_integer(counts, name) == least)
            verdict_add_suspect(verdict, rank);
    }
}

static bool is_outside(const struct rank *rank) {
    return rank->state == RANK_RUNNING && (rank->stack.key || rank->representative->mpi);
}

static void accuse_by_stack(struct verdict *verdict) {
    size_t waiting = 0;
    size_t outside = 0;
    FOREACH_KNOWN(rank, verdict) {
        waiting += rank->state == RANK_WAITING;
        outside += is_outside(rank);
    }
    FOREACH_KNOWN(rank, verdict) {
        if (outside <= waiting && is_outside(rank))
            verdict_add_suspect(verdict, rank);
    }
    if (!verdict->suspects.count)
        accuse_odd_stacks(verdict);
}

void verdict_find_awaited(struct verdict *verdict) {
    bool has_adapter = false;
    verdict->cause = reason_names[REASON_REQUEST];
    FOREACH_KNOWN(rank, verdict) {
        rank->state = rank->stack.is_communicating ? RANK_WAITING : RANK_RUNNING;
        has_adapter |= rank->representative->mpi != NULL;
        if (rank->representative->reason == REASON_HANG)
            verdict->cause = reason_names[REASON_HANG];
    }
    if (has_adapter)
        verdict_follow_mpi_calls(verdict);
    if (verdict->suspects.count)
        return;
    accuse_by_stack(verdict);
    if (verdict->suspects.count && !has_adapter)
        verdict_add_note(
            verdict, "this goes by the stacks alone; `afterlog run --mpi` also counts the calls");
}

static bool has_moved_on(const struct verdict *verdict, const struct rank *rank) {
    for (const struct incident_facts *later = rank->representative + 1;
         later < rank->incidents + rank->count; later++) {
        if (!facts_is_same_process(later, rank->representative))
            continue;
        uint64_t key = rank_stack_read(later, verdict->stack_pool).key;
        if (later->last_record_ns > rank->representative->time_ns ||
            (key && key != rank->stack.key))
            return true;
    }
    return false;
}

bool verdict_hang_has_lasted(const struct verdict *verdict) {
    FOREACH_KNOWN(rank, verdict) {
        if ((!verdict->suspects.count || rank->state == RANK_SUSPECT) &&
            has_moved_on(verdict, rank))
            return false;
    }
    /* A dump in which nobody stood out shows no hang. */
    return verdict->suspects.count || strcmp(verdict->cause, reason_names[REASON_HANG]) == 0;
}
