#include "collectord/analysis/rules/collectives.h"

#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "shm/format/mpi.h"

struct member {
    struct rank *rank;
    const struct communicator_count *count;
};

struct analysis {
    struct verdict *verdict;
    bool *is_awaited; /* by rank */
    bool world_waits;
};

static const struct mpi_position *position_of(const struct rank *rank) {
    return rank->representative ? rank->representative->mpi : NULL;
}

static bool is_blocked(const struct rank *rank) {
    return position_of(rank) && position_of(rank)->is_blocked;
}

/* "MPI_Bcast@0", or NULL if the rank has not come that far or no longer knows. The caller frees it.
 */
static char *collective_at(const struct communicator_count *count, int64_t sequence) {
    const char *word = sequence <= count->sequence ? count->recent : NULL;
    for (int64_t age = count->sequence - sequence; word && age > 0; age--)
        word = (word = strchr(word, ' ')) ? word + 1 : NULL;
    return word && *word ? xstrndup(word, strcspn(word, " ")) : NULL;
}

static char *describe_callers(const char *collective, const json_t *ranks) {
    __attribute__((cleanup(rank_list_done))) struct rank_list list = {0};
    for (size_t i = 0; i < json_array_size(ranks); i++)
        rank_list_add(&list, (int32_t)json_integer_value(json_array_get(ranks, i)));
    auto_free char *who = rank_list_phrase(&list);
    const char *root = strchr(collective, '@');
    return string_printf("%s called %.*s%s%s", who, (int)strcspn(collective, "@"), collective,
                         root ? " with root " : "", root ? root + 1 : "");
}

/* `callers` has the ranks of each kind of call. All but the commonest kind's are suspects. */
static void report_mismatch(struct verdict *verdict, json_t *callers, uint64_t id,
                            int64_t sequence) {
    const char *commonest = NULL;
    size_t ties = 0;
    const char *collective;
    const json_t *ranks;
    json_object_foreach (callers, collective, ranks) {
        int order = commonest ? COMPARE(json_array_size(ranks),
                                        json_array_size(json_object_get(callers, commonest)))
                              : 1;
        ties = order > 0 ? 0 : ties + (order == 0);
        commonest = order > 0 ? collective : commonest;
    }
    auto_free char *first = describe_callers(commonest, json_object_get(callers, commonest));
    verdict->cause = "mismatch";
    verdict->summary = string_printf("mismatched collectives at #%ld%s: %s", sequence,
                                     id == WORLD_ID ? "" : " of a communicator", first);
    size_t named = 1;
    json_object_foreach (callers, collective, ranks) {
        for (size_t i = 0; (ties || collective != commonest) && i < json_array_size(ranks); i++)
            verdict_add_suspect(verdict,
                                &verdict->ranks[json_integer_value(json_array_get(ranks, i))]);
        auto_free char *other = describe_callers(collective, ranks);
        if (collective != commonest && ++named <= 3)
            verdict->summary = reconcat(verdict->summary, verdict->summary, "; ", other, NULL);
    }
    rank_list_sort(&verdict->suspects);
}

static bool check_collective(struct verdict *verdict, const struct member *members, size_t count,
                             int64_t sequence) {
    json_auto_t *callers = json_object();
    for (const struct member *member = members; member < members + count; member++) {
        auto_free char *collective = collective_at(member->count, sequence);
        if (collective && !json_object_get(callers, collective))
            json_object_set_new(callers, collective, json_array());
        if (collective)
            json_array_append_new(json_object_get(callers, collective),
                                  json_integer(verdict_rank_number(verdict, member->rank)));
    }
    if (json_object_size(callers) > 1)
        report_mismatch(verdict, callers, members->count->id, sequence);
    return json_object_size(callers) <= 1;
}

/* The members of one communicator. False if their collectives do not match. */
static bool follow_communicator(struct analysis *analysis, const struct member *members,
                                size_t count) {
    int64_t lowest = INT64_MAX;
    int64_t furthest_wait = 0;
    for (const struct member *member = members; member < members + count; member++) {
        const struct mpi_position *position = position_of(member->rank);
        lowest = member->count->sequence < lowest ? member->count->sequence : lowest;
        if (position->is_blocked && position->communicator == member->count->id &&
            position->sequence > furthest_wait)
            furthest_wait = position->sequence;
    }
    /* A mismatch may let its ranks go on for a few calls. */
    for (int64_t age = RECENT_COLLECTIVE_COUNT - 1; age >= -1 && lowest < INT64_MAX; age--)
        if (lowest - age > 0 && !check_collective(analysis->verdict, members, count, lowest - age))
            return false;
    for (const struct member *member = members; member < members + count; member++)
        analysis->is_awaited[verdict_rank_number(analysis->verdict, member->rank)] |=
            member->count->sequence < furthest_wait;
    analysis->world_waits |= furthest_wait && members->count->id == WORLD_ID;
    return true;
}

static int compare_members(const void *left, const void *right) {
    const struct member *a = left;
    const struct member *b = right;
    return a->count->id != b->count->id ? COMPARE(a->count->id, b->count->id)
                                        : COMPARE(a->rank, b->rank);
}

static bool follow_collectives(struct analysis *analysis) {
    struct verdict *verdict = analysis->verdict;
    auto_free struct member *members = NULL;
    size_t count = 0;
    for (struct rank *rank = verdict->ranks; rank < verdict->ranks + verdict->job->size; rank++)
        for (size_t i = 0; position_of(rank) && i < position_of(rank)->communicator_count; i++)
            *array_push(members, count) =
                (struct member){rank, &position_of(rank)->communicators[i]};
    if (count)
        qsort(members, count, sizeof *members, compare_members);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start; end < count && members[end].count->id == members[start].count->id;)
            end++;
        if (!follow_communicator(analysis, members + start, end - start))
            return false;
    }
    return true;
}

/* A rank without the adapter's counts has not got through MPI_Init, or was not saved. */
static void await_absent_ranks(const struct analysis *analysis) {
    const struct verdict *verdict = analysis->verdict;
    size_t unknown = 0;
    for (size_t i = 0; i < verdict->job->size; i++)
        unknown += !verdict->ranks[i].representative;
    for (size_t i = 0; analysis->world_waits && i < verdict->job->size; i++)
        /* Where many are unknown, it is their nodes that were not saved. */
        analysis->is_awaited[i] |= verdict->ranks[i].representative
                                       ? !position_of(&verdict->ranks[i])
                                       : 3 * unknown <= verdict->job->size;
}

/* Each waits for another. Those in the commonest call are taken to be where they should be. */
static void accuse_in_deadlock(const struct analysis *analysis) {
    struct verdict *verdict = analysis->verdict;
    json_auto_t *counts = json_object();
    json_int_t most = 0;
    for (size_t i = 0; i < verdict->job->size; i++) {
        if (!is_blocked(&verdict->ranks[i]))
            continue;
        const char *name = position_of(&verdict->ranks[i])->name;
        json_int_t count = member_integer(counts, name) + 1;
        json_object_set_new(counts, name, json_integer(count));
        most = count > most ? count : most;
    }
    for (json_int_t bound = most; bound <= most + 1 && !verdict->suspects.count; bound++)
        for (size_t i = 0; i < verdict->job->size; i++)
            if (analysis->is_awaited[i] && is_blocked(&verdict->ranks[i]) &&
                member_integer(counts, position_of(&verdict->ranks[i])->name) < bound)
                verdict_add_suspect(verdict, &verdict->ranks[i]);
    /* A dump may catch a healthy job with every rank in a call. */
    if (verdict->suspects.count && strcmp(verdict->cause, reason_names[REASON_HANG]) == 0)
        verdict->cause = "deadlock";
}

void verdict_follow_mpi_calls(struct verdict *verdict) {
    size_t size = verdict->job->size;
    auto_free bool *is_awaited = xcalloc(size + 1, sizeof *is_awaited);
    struct analysis analysis = {verdict, is_awaited, false};
    if (!follow_collectives(&analysis))
        return;
    await_absent_ranks(&analysis);
    bool all_are_blocked = true;
    for (const struct rank *rank = verdict->ranks; rank < verdict->ranks + size; rank++) {
        if (is_blocked(rank) && position_of(rank)->awaited >= 0 &&
            (size_t)position_of(rank)->awaited < size)
            is_awaited[position_of(rank)->awaited] = true;
        all_are_blocked &= !rank->representative || is_blocked(rank);
    }
    /* Those known to be elsewhere, else those of which nothing is known. */
    for (int known = 1; known >= 0 && !verdict->suspects.count; known--)
        for (size_t i = 0; i < size; i++)
            if (is_awaited[i] && !is_blocked(&verdict->ranks[i]) &&
                (verdict->ranks[i].representative != NULL) == known)
                verdict_add_suspect(verdict, &verdict->ranks[i]);
    if (!verdict->suspects.count && all_are_blocked)
        accuse_in_deadlock(&analysis);
}
