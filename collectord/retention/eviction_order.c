#include "collectord/retention/eviction_order.h"
#include "collectord/base/memory.h"

static const struct incident_info *info_of(const void *candidate) {
    return &((const struct candidate *)candidate)->entry->info;
}

static int compare_ages(const struct incident_info *a, const struct incident_info *b) {
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : strcmp(a->id, b->id);
}

static int compare_signatures(const void *left, const void *right) {
    const struct incident_info *a = info_of(left);
    const struct incident_info *b = info_of(right);
    return a->signature != b->signature ? COMPARE(a->signature, b->signature) : compare_ages(a, b);
}

static void classify(struct candidate *candidates, size_t count) {
    qsort(candidates, count, sizeof *candidates, compare_signatures);
    for (size_t i = 0; i < count; i++) {
        const struct incident_info *info = info_of(&candidates[i]);
        bool is_repeat = i + 1 < count && info_of(&candidates[i + 1])->signature == info->signature;
        if (info->severity == SEVERITY_HARMLESS)
            candidates[i].class = is_repeat ? CLASS_HARMLESS_REPEAT : CLASS_HARMLESS;
        else
            candidates[i].class = is_repeat ? CLASS_FAILURE_REPEAT : CLASS_FAILURE;
    }
}

/* Each job starts with its first failure. */
static int compare_jobs(const void *left, const void *right) {
    const struct incident_info *a = info_of(left);
    const struct incident_info *b = info_of(right);
    if (a->job != b->job)
        return COMPARE(a->job, b->job);
    return a->severity != b->severity ? COMPARE(b->severity, a->severity) : compare_ages(a, b);
}

/* A job's failures and peers explain each other, so they age together. */
static void date_jobs(struct candidate *candidates, size_t count) {
    qsort(candidates, count, sizeof *candidates, compare_jobs);
    for (size_t first = 0, end; first < count; first = end) {
        const struct incident_info *failure = info_of(&candidates[first]);
        end = first + 1;
        if (!failure->job || failure->severity == SEVERITY_HARMLESS)
            continue;
        int64_t newest_ns = failure->time_ns;
        for (; end < count && info_of(&candidates[end])->job == failure->job &&
               info_of(&candidates[end])->severity != SEVERITY_HARMLESS;
             end++)
            if (candidates[end].time_ns > newest_ns)
                newest_ns = candidates[end].time_ns;
        candidates[first].is_first_failure = true;
        candidates[first].class = CLASS_FAILURE;
        for (size_t i = first; i < end; i++)
            if (candidates[i].class == CLASS_FAILURE)
                candidates[i].time_ns = newest_ns;
    }
}

int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->class != b->class)
        return COMPARE(a->class, b->class);
    if (a->time_ns != b->time_ns)
        return COMPARE(a->time_ns, b->time_ns);
    if (a->is_first_failure != b->is_first_failure)
        return COMPARE(a->is_first_failure, b->is_first_failure);
    if (info_of(a)->severity != info_of(b)->severity)
        return COMPARE(info_of(a)->severity, info_of(b)->severity);
    return compare_ages(info_of(a), info_of(b));
}

struct candidate *eviction_order(const struct user_index *user, size_t *count) {
    struct candidate *candidates = xcalloc(user->count, sizeof *candidates);
    struct entry *end = user->entries + user->count;
    *count = 0;
    for (struct entry *entry = user->entries; entry < end; entry++)
        if (entry_is_evictable(user, entry))
            candidates[(*count)++] = (struct candidate){entry, .time_ns = entry->info.time_ns};
    classify(candidates, *count);
    date_jobs(candidates, *count);
    qsort(candidates, *count, sizeof *candidates, compare_candidates);
    /* Not sorted: a user can keep any number, and they are there in every plan. */
    for (struct entry *entry = user->entries; entry < end; entry++)
        if (!entry_is_evictable(user, entry) && !entry->promised && !entry->evicted_for)
            candidates[(*count)++] = (struct candidate){entry, .class = CLASS_KEPT};
    return candidates;
}
