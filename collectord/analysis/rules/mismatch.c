/* Ranks called different collectives, or with different sizes. The rarer call is the suspect's. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/analysis/waits.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "collectord/model/amounts.h"
#include "collectord/model/call_text.h"

#define KINDS_NAMED_MAX 3
/* Of the collectives up to the one that the last member has yet to call. */
#define COMPARED_COUNT (RECORDED_CALL_COUNT + RECENT_COLLECTIVE_COUNT)

/* What makes a difference count where the call has finished: some libraries let a few pass. */
struct trouble_seen {
    bool of_any_kind;
    bool of_size;
};

/* The first collective that some member has not finished, or INT64_MAX. */
static int64_t first_unfinished(const struct waits *waits, const struct membership *membership) {
    int64_t first = INT64_MAX;
    for (size_t i = 0; i < membership->count; i++) {
        const struct member *member = &membership->members[i];
        const struct call_facts *calls = waits->ranks[member->rank].facts->calls;
        if (member->count->is_queued && waits->ranks[member->rank].is_long)
            return 0;
        for (const struct rank_call *wait = calls->waits; wait < calls->waits + calls->wait_count;
             wait++)
            if (call_group_key(wait) == membership->key && wait->call.sequence &&
                wait->call.sequence < first)
                first = wait->call.sequence;
    }
    return first;
}

/* The number of the first collective on which the members disagree, or 0. */
static int64_t find_difference(const struct waits *waits, const struct membership *membership,
                               struct trouble_seen trouble) {
    struct recent_call seen[COMPARED_COUNT] = {0};
    int64_t newest = membership->last->count->sequence + 1;
    int64_t unfinished = first_unfinished(waits, membership);
    int64_t found = 0;
    for (size_t i = 0; i < membership->count; i++)
        for (struct recent_call each = {0};
             group_next_recent(membership->members[i].count, &each);) {
            if (each.sequence > newest || newest - each.sequence >= COMPARED_COUNT)
                continue;
            struct recent_call *first = &seen[newest - each.sequence];
            *first = first->word ? *first : each;
            bool is_other =
                first->length != each.length || memcmp(first->word, each.word, each.length) != 0;
            bool has_other_size =
                first->bytes >= 0 && each.bytes >= 0 && first->bytes != each.bytes;
            bool counts = each.sequence >= unfinished ? is_other || has_other_size
                          : is_other                  ? trouble.of_any_kind
                                                      : has_other_size && trouble.of_size;
            found = counts && (!found || each.sequence < found) ? each.sequence : found;
        }
    return found;
}

/* The ranks that made one kind of call. */
struct callers {
    struct recent_call call;
    struct rank_list ranks;
    size_t votes;
};

static char *key_of(const struct recent_call *call) {
    return string_printf("%.*s %ld", (int)call->length, call->word, call->bytes);
}

/* Between equally many, what the groups of the same size called at that point decides. */
static void add_votes_of_others(const struct waits *waits, const struct membership *own,
                                const struct string_index *keys, struct callers *kinds) {
    const struct memberships *all = &waits->memberships;
    for (const struct membership *other = all->items; other < all->items + all->count; other++) {
        const struct group_count *group = other->members->count;
        struct recent_call call;
        if (other == own || group->size != own->members->count->size ||
            !group_find_recent(group, kinds->call.sequence, &call))
            continue;
        auto_free char *key = key_of(&call);
        size_t index;
        if (string_index_find(keys, key, &index))
            kinds[index].votes++;
    }
}

static int compare_callers(const void *left, const void *right) {
    const struct callers *a = left;
    const struct callers *b = right;
    return COMPARE(b->ranks.count, a->ranks.count) ?: COMPARE(b->votes, a->votes);
}

static char *describe_callers(struct callers *callers) {
    const struct recent_call *call = &callers->call;
    char size[AMOUNT_TEXT_SIZE];
    rank_list_sort(&callers->ranks);
    auto_free char *who = rank_list_phrase(&callers->ranks);
    auto_free char *name = xstrndup(call->word, call->length);
    char *root = name;
    strsep(&root, "@");
    /* Sizes that differ little would read the same when rounded. */
    auto_free char *bytes = call->bytes < 0 ? xstrdup("")
                            : call->bytes % 1024
                                ? string_printf(" of %ld B", call->bytes)
                                : concat(" of ", size_text((uint64_t)call->bytes, size), NULL);
    return concat(who, " called ", name, bytes, root ? " with root " : "", root, NULL);
}

static void report(struct finding *finding, const struct group_count *group, struct callers *kinds,
                   size_t count) {
    qsort(kinds, count, sizeof *kinds, compare_callers);
    bool is_tied = compare_callers(&kinds[0], &kinds[1]) == 0;
    auto_free char *where = group_text(group->id, group->name);
    finding->cause = CAUSE_MISMATCH;
    finding->advice = ADVICE_FIX;
    finding->confidence =
        kinds[0].ranks.count > kinds[1].ranks.count ? CONFIDENCE_CERTAIN : CONFIDENCE_LIKELY;
    finding->example = finding->ranks[kinds[1].ranks.ranks[0]].representative;
    finding->headline = string_printf("mismatched collectives at #%ld%s%s", kinds->call.sequence,
                                      *where ? " of " : "", where);
    for (size_t i = 0; i < count; i++) {
        auto_free char *text = describe_callers(&kinds[i]);
        if (i < KINDS_NAMED_MAX)
            finding->headline =
                reconcat(finding->headline, finding->headline, i ? "; " : ": ", text, NULL);
        for (size_t j = 0; i && !is_tied && j < kinds[i].ranks.count; j++)
            finding_add_suspect(finding, (size_t)kinds[i].ranks.ranks[j]);
    }
    rank_list_sort(&finding->suspects);
    auto_free char *line = is_tied ? xstrdup("") : describe_line(finding_suspect(finding));
    if (*line && count == 2 && finding->suspects.count == 1)
        finding->headline = reconcat(finding->headline, finding->headline, ", and is", line, NULL);
    finding_add_evidence(finding, is_tied ? "no call has a majority, so either side may be wrong"
                                          : "most ranks made another call than the suspect");
}

static void report_difference(const struct job *job, struct finding *finding,
                              const struct membership *membership, int64_t sequence) {
    __attribute__((cleanup(string_index_done))) struct string_index keys = {0};
    auto_free struct callers *kinds = NULL;
    size_t count = 0;
    for (const struct member *member = membership->members;
         member < membership->members + membership->count; member++) {
        struct recent_call call;
        if (!group_find_recent(member->count, sequence, &call))
            continue;
        auto_free char *key = key_of(&call);
        size_t index = string_index_add(&keys, key);
        if (index >= count)
            array_push(kinds, count)->call = call;
        rank_list_add(&kinds[index].ranks, member->rank);
    }
    if (count > 1) {
        add_votes_of_others(job->waits[finding->moment], membership, &keys, kinds);
        report(finding, membership->members->count, kinds, count);
    }
    for (size_t i = 0; i < count; i++)
        rank_list_done(&kinds[i].ranks);
}

bool rule_mismatch(const struct job *job, struct finding *finding) {
    const struct waits *waits = job->waits[finding->moment];
    bool is_at_end = finding->moment == MOMENT_END;
    struct trouble_seen trouble = {.of_size = is_at_end && job_find_symptom(job, TROUBLE_MISMATCH)};
    trouble.of_any_kind = waits->has_long || trouble.of_size ||
                          (is_at_end && (job_find_symptom(job, TROUBLE_TIMEOUT) ||
                                         job_count_endings(job, SUSPICION_DOUBTFUL)));
    /* Ranks that are being ended make odd calls, as in their handlers of SIGTERM. */
    if ((is_at_end && !trouble.of_any_kind) || !waits_may_explain(job, finding->moment, true))
        return false;
    for (size_t i = 0; i < waits->memberships.count && !finding->headline; i++) {
        int64_t sequence = find_difference(waits, &waits->memberships.items[i], trouble);
        if (sequence)
            report_difference(job, finding, &waits->memberships.items[i], sequence);
    }
    return finding->headline;
}
