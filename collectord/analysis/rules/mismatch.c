/* Ranks called different collectives. All but those in the commonest are suspects. */
#include "collectord/analysis/rules/rules.h"
#include "collectord/analysis/waits.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "shm/format/mpi.h"

#define KINDS_NAMED_MAX 3

/* The ranks that made one kind of call. */
struct callers {
    char *collective; /* "MPI_Bcast@0" */
    struct rank_list ranks;
};

/* NULL if the rank has not come that far, or no longer knows. The caller frees it. */
static char *collective_at(const struct communicator_count *count, int64_t sequence) {
    const char *word = sequence <= count->sequence ? count->recent : NULL;
    for (int64_t age = count->sequence - sequence; word && age > 0; age--)
        word = (word = strchr(word, ' ')) ? word + 1 : NULL;
    return word && *word ? xstrndup(word, strcspn(word, " ")) : NULL;
}

static char *describe_callers(const struct callers *callers) {
    auto_free char *who = rank_list_phrase(&callers->ranks);
    const char *name = callers->collective;
    const char *root = strchr(name, '@');
    return string_printf("%s called %.*s%s%s", who, (int)strcspn(name, "@"), name,
                         root ? " with root " : "", root ? root + 1 : "");
}

static void report(struct finding *finding, const struct callers *kinds, size_t count, uint64_t id,
                   int64_t sequence) {
    const struct callers *commonest = kinds;
    bool is_tied = false;
    for (const struct callers *kind = kinds + 1; kind < kinds + count; kind++) {
        int order = COMPARE(kind->ranks.count, commonest->ranks.count);
        is_tied = order == 0 || (is_tied && order < 0);
        commonest = order > 0 ? kind : commonest;
    }
    auto_free char *first = describe_callers(commonest);
    finding->cause = CAUSE_MISMATCH;
    finding_add_evidence(finding, is_tied ? "no call has a majority"
                                          : "most ranks made another call than the suspect");
    finding->confidence = is_tied ? CONFIDENCE_LIKELY : CONFIDENCE_CERTAIN;
    finding->headline = string_printf("mismatched collectives at #%ld%s: %s", sequence,
                                      id == WORLD_ID ? "" : " of a communicator", first);
    size_t named = 1;
    for (const struct callers *kind = kinds; kind < kinds + count; kind++) {
        for (size_t i = 0; (is_tied || kind != commonest) && i < kind->ranks.count; i++)
            finding_add_suspect(finding, (size_t)kind->ranks.ranks[i]);
        auto_free char *other = describe_callers(kind);
        if (kind != commonest && ++named <= KINDS_NAMED_MAX)
            finding->headline = reconcat(finding->headline, finding->headline, "; ", other, NULL);
    }
    rank_list_sort(&finding->suspects);
}

static bool differ_at(struct finding *finding, const struct member *members, size_t member_count,
                      int64_t sequence) {
    __attribute__((cleanup(string_index_done))) struct string_index names = {0};
    auto_free struct callers *kinds = NULL;
    size_t count = 0;
    for (const struct member *member = members; member < members + member_count; member++) {
        auto_free char *word = collective_at(member->count, sequence);
        if (!word)
            continue;
        size_t index = string_index_add(&names, word);
        if (index >= count)
            array_push(kinds, count)->collective = xstrdup(word);
        rank_list_add(&kinds[index].ranks, (int32_t)member->rank);
    }
    if (count > 1)
        report(finding, kinds, count, members->count->id, sequence);
    for (size_t i = 0; i < count; i++) {
        free(kinds[i].collective);
        rank_list_done(&kinds[i].ranks);
    }
    return count > 1;
}

static bool has_mismatch(__attribute__((unused)) const struct job *job,
                         const struct member *members, size_t count, void *finding) {
    int64_t lowest = INT64_MAX;
    for (const struct member *member = members; member < members + count; member++)
        lowest = member->count->sequence < lowest ? member->count->sequence : lowest;
    /* A mismatch may let its ranks go on for a few calls. */
    for (int64_t age = RECENT_COLLECTIVE_COUNT - 1; age >= -1 && lowest < INT64_MAX; age--)
        if (lowest - age > 0 && differ_at(finding, members, count, lowest - age))
            return true;
    return false;
}

bool rule_mismatch(const struct job *job, struct finding *finding) {
    return job_visit_communicators(job, finding->moment, has_mismatch, finding);
}
