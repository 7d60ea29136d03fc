#include "collectord/analysis/endings.h"

#include <signal.h>

#include "collectord/base/memory.h"
#include "shm/format/names.h"

/* Ranks that die within this of each other were killed by one hand. */
#define TOGETHER_NS (250 * NS_PER_MS)

enum suspicion suspicion_of(const struct incident_facts *facts) {
    enum suspicion suspicion = reason_traits(facts->reason)->suspicion;
    if (facts->reason == REASON_CRASH && (!facts->signal || facts->signal == SIGABRT))
        suspicion = SUSPICION_GAVE_UP;
    if (facts->reason == REASON_EXIT && !facts->is_mpi_abort)
        suspicion = facts->exit_code == 0                        ? SUSPICION_NONE
                    : exit_code_is_termination(facts->exit_code) ? SUSPICION_TERMINATED
                                                                 : suspicion;
    return suspicion == SUSPICION_GAVE_UP && facts->gpu_error ? SUSPICION_FAULT : suspicion;
}

static bool ends_its_rank(const struct rank *rank, const struct incident_facts *facts) {
    if (!facts->is_child || facts->is_mpi_abort)
        return true;
    enum suspicion suspicion =
        facts->reason == REASON_KILLED ? SUSPICION_STRUCK : suspicion_of(facts);
    for (const struct incident_facts *later = facts + 1;
         !facts->failed_parent && later < rank->incidents + rank->count; later++) {
        if (later->is_child || later->reason == REASON_ERROR)
            continue;
        bool is_soon = later->time_ns - facts->time_ns < CONSEQUENCE_WINDOW_NS;
        /* A launcher may notice the program's death before its script does. */
        bool is_swept_away =
            facts_is_end(later) && later->reason != REASON_PEER && suspicion >= SUSPICION_GAVE_UP;
        if (!is_soon || !is_swept_away || suspicion < suspicion_of(later))
            return false;
    }
    return suspicion >= SUSPICION_GAVE_UP;
}

enum suspicion suspicion_in_rank(const struct rank *rank, const struct incident_facts *facts) {
    return ends_its_rank(rank, facts) ? suspicion_of(facts) : SUSPICION_NONE;
}

const struct incident_facts *rank_own_failure(const struct rank *rank) {
    for (size_t i = 0; i < rank->count; i++)
        if (suspicion_in_rank(rank, &rank->incidents[i]) >= SUSPICION_GAVE_UP)
            return &rank->incidents[i];
    return NULL;
}

/* By host, then by time. */
static int compare_endings(const void *left, const void *right) {
    const struct incident_facts *a = ((const struct ending *)left)->facts;
    const struct incident_facts *b = ((const struct ending *)right)->facts;
    int order = strcmp(a->host, b->host);
    return order ? order : COMPARE(a->time_ns, b->time_ns);
}

/* `later` are the incidents that follow `first` on its host. */
static bool was_singled_out(const struct incident_facts *first, const struct ending *later,
                            size_t count) {
    bool is_outlived = false;
    bool has_company = false;
    for (size_t i = 0; i < count; i++) {
        const struct incident_facts *each = later[i].facts;
        if (each->rank == first->rank)
            continue;
        is_outlived |= !facts_is_end(each);
        has_company |= facts_is_end(each) &&
                       (first->reason == REASON_TERMINATED
                            ? each->reason == REASON_TERMINATED && each->sender == first->sender &&
                                  !is_outlived
                            : (each->signal == SIGKILL || each->reason == REASON_UNKNOWN) &&
                                  each->time_ns - first->time_ns < TOGETHER_NS);
    }
    if (first->reason == REASON_TERMINATED)
        return first->sender && !has_company && (first->sender > 0 || is_outlived);
    return suspicion_of(first) == SUSPICION_VANISHED && (is_outlived || !has_company);
}

/* Leaves each host's first ending at the front, and returns how many there are. */
static size_t keep_first_of_each_host(struct ending *endings, size_t count) {
    size_t kept = 0;
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start;
             end < count && facts_is_same_host(endings[start].facts, endings[end].facts);)
            end++;
        size_t first = start;
        while (first < end && !endings[first].suspicion)
            first++;
        if (first == end)
            continue;
        if (was_singled_out(endings[first].facts, endings + first + 1, end - first - 1))
            endings[first].suspicion = SUSPICION_STRUCK;
        endings[kept++] = endings[first];
    }
    return kept;
}

static int compare_suspicion(const void *left, const void *right) {
    const struct ending *a = left;
    const struct ending *b = right;
    return a->suspicion != b->suspicion ? COMPARE(b->suspicion, a->suspicion)
                                        : COMPARE(a->facts->time_ns, b->facts->time_ns);
}

struct ending *job_first_endings(const struct job *job, size_t *count) {
    struct ending *endings = NULL;
    *count = 0;
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++)
        for (size_t i = 0; i < rank->count; i++) {
            struct ending ending = {&rank->incidents[i],
                                    suspicion_in_rank(rank, &rank->incidents[i])};
            if (ending.suspicion || ending.facts->reason == REASON_PEER)
                *array_push(endings, *count) = ending;
        }
    if (!endings)
        return NULL;
    qsort(endings, *count, sizeof *endings, compare_endings);
    *count = keep_first_of_each_host(endings, *count);
    qsort(endings, *count, sizeof *endings, compare_suspicion);
    return endings;
}
