#include "collectord/analysis/endings.h"

#include <signal.h>

#include "collectord/base/memory.h"

/* Ranks that die within this of each other were killed by one hand. */
#define TOGETHER_NS (250 * NS_PER_MS)

/* A library has many more ways to say that a peer is gone than signatures.c knows. What it says of
 * the caller's own arguments has the word "invalid". */
static bool may_be_symptom(const struct incident_facts *facts) {
    const char *message = facts->message ? facts->message : "";
    if (!facts->stack.is_communicating || facts->begun_ns || facts->words.signature ||
        facts->words.failed_before_symptom || strcasestr(message, "invalid"))
        return false;
    if (facts_is_exception(facts))
        return starts_with(message, "RuntimeError") || starts_with(message, "torch.distributed.") ||
               starts_with(message, "mpi4py.");
    return !facts->is_mpi_abort || *message;
}

static enum suspicion suspicion_of_end(const struct incident_facts *facts) {
    enum reason reason = facts->reason;
    if (signal_is_crash(facts->signal) && facts->signal != SIGABRT)
        return SUSPICION_FAULT;
    if (facts->was_asked_to_end)
        return SUSPICION_TERMINATED;
    if (reason == REASON_CRASH || facts->is_mpi_abort || facts->signal == SIGPIPE)
        return SUSPICION_GAVE_UP;
    if (facts->signal == SIGKILL || reason == REASON_KILLED || reason == REASON_UNKNOWN)
        return SUSPICION_VANISHED;
    if (reason != REASON_EXIT || exit_code_is_termination(facts->exit_code))
        return SUSPICION_TERMINATED;
    /* MPI forbids an exit before MPI_Finalize, but PyTorch's scripts often end that way. */
    return facts->exit_code != 0 || (facts->is_early_exit && facts->joined == LIBRARY_MPI)
               ? SUSPICION_GAVE_UP
           : facts->is_early_exit ? SUSPICION_LEFT
                                  : SUSPICION_NONE;
}

enum suspicion suspicion_of(const struct incident_facts *facts) {
    if (facts->reason == REASON_ERROR || facts->is_clean_exit)
        return SUSPICION_NONE;
    enum suspicion suspicion = facts_is_end(facts) ? suspicion_of_end(facts) : SUSPICION_NONE;
    if (suspicion < SUSPICION_LEFT && facts->begun_ns && !facts->was_asked_to_end)
        suspicion = facts->begun_code == 0 ? SUSPICION_LEFT : SUSPICION_GAVE_UP;
    if (facts->gpu_error || facts->reason == REASON_OOM)
        return SUSPICION_FAULT;
    const struct signature *signature = facts->words.signature;
    if (signature && signature->trouble != TROUBLE_OWN)
        return signature->trouble == TROUBLE_TOLD ? SUSPICION_TERMINATED : SUSPICION_SYMPTOM;
    return suspicion == SUSPICION_GAVE_UP && may_be_symptom(facts) ? SUSPICION_DOUBTFUL : suspicion;
}

/* A rank may outlive a child, and a job may then end well. */
static bool child_ends_rank(const struct job *job, const struct rank *rank,
                            const struct incident_facts *child) {
    enum suspicion suspicion =
        child->reason == REASON_KILLED ? SUSPICION_GAVE_UP : suspicion_of(child);
    if (child->is_mpi_abort || suspicion == SUSPICION_SYMPTOM)
        return true;
    if (suspicion < SUSPICION_DOUBTFUL || child->failed_parent)
        return suspicion >= SUSPICION_DOUBTFUL;
    bool is_swept_away = false;
    for (const struct incident_facts *later = child + 1; later < rank->incidents + rank->count;
         later++) {
        if (later->is_child || later->reason == REASON_ERROR)
            continue;
        /* A launcher may notice the program's death before its script does. */
        is_swept_away = later->time_ns - child->time_ns < CONSEQUENCE_WINDOW_NS &&
                        facts_is_end(later) && !later->is_clean_exit &&
                        later->reason != REASON_PEER && suspicion >= suspicion_of(later);
        if (!is_swept_away || (child->reason == REASON_KILLED && later->signal == SIGKILL))
            return false;
    }
    for (size_t i = 0; !is_swept_away && child->reason != REASON_KILLED && i < job->count; i++)
        is_swept_away = job->incidents[i].rank >= 0 && !job->incidents[i].is_child &&
                        facts_is_end(&job->incidents[i]) && !job->incidents[i].is_clean_exit;
    return is_swept_away;
}

static struct ending ending_of(const struct incident_facts *facts) {
    const struct incident_facts *root =
        suspicion_of(facts) == SUSPICION_SYMPTOM ? facts : facts_root_cause(facts);
    enum suspicion suspicion = suspicion_of(root);
    enum suspicion of_parent =
        root->failed_parent ? suspicion_of(root->failed_parent) : SUSPICION_NONE;
    /* A child whose parent lived on was killed alone. */
    if (suspicion == SUSPICION_VANISHED && root->reason == REASON_KILLED &&
        (root->is_child || root->failed_parent) && of_parent != SUSPICION_VANISHED)
        suspicion = of_parent >= SUSPICION_GAVE_UP ? SUSPICION_GAVE_UP : SUSPICION_STRUCK;
    return (struct ending){root, suspicion, .began_ns = root->begun_ns ?: root->time_ns};
}

/* What began first in any of the rank's processes. */
static struct ending first_ending(const struct job *job, const struct rank *rank) {
    struct ending first = {0};
    for (const struct incident_facts *each = rank->incidents; each < rank->incidents + rank->count;
         each++) {
        struct ending ending = ending_of(each);
        if (!ending.suspicion || (each->is_child && !child_ends_rank(job, rank, each)))
            continue;
        /* A process's end tells more than a snapshot of it on the way there, and a script may fail
         * after its program has ended well. */
        bool tells_more =
            first.facts &&
            (facts_is_same_process(first.facts, ending.facts)
                 ? ending.suspicion >= SUSPICION_SYMPTOM &&
                       (ending.began_ns == first.began_ns || !facts_is_end(first.facts))
                 : first.suspicion == SUSPICION_LEFT && ending_is_failure(&ending));
        if (tells_more && first.suspicion != SUSPICION_LEFT && first.began_ns < ending.began_ns)
            ending.began_ns = first.began_ns;
        if (!first.facts || tells_more || ending.began_ns < first.began_ns)
            first = ending;
    }
    return first;
}

static const char *host_of(const struct rank *rank) {
    return rank->ending.facts ? rank->ending.facts->host : rank->incidents->host;
}

/* By host, then by when they began to end. Those that have not ended come last. */
static int compare_ranks(const void *left, const void *right) {
    const struct rank *a = *(struct rank *const *)left;
    const struct rank *b = *(struct rank *const *)right;
    int order = strcmp(host_of(a), host_of(b));
    order = order ? order : COMPARE(!a->ending.facts, !b->ending.facts);
    return order ? order : COMPARE(a->ending.began_ns, b->ending.began_ns);
}

/* A snapshot of the living rank from that time on, or NULL. */
static const struct incident_facts *alive_after(const struct rank *rank, int64_t time_ns) {
    for (const struct incident_facts *each = rank->incidents; each < rank->incidents + rank->count;
         each++)
        if (each->reason == REASON_PEER && !facts_is_end(each) && each->time_ns >= time_ns &&
            !each->is_child)
            return each;
    return NULL;
}

/* Whether the host's first ending was aimed at that rank, and not at the whole job. */
static bool was_singled_out(struct rank *const *ranks, size_t count) {
    const struct incident_facts *first = ranks[0]->ending.facts;
    bool is_killed = ranks[0]->ending.suspicion == SUSPICION_VANISHED;
    bool is_outlived = false;
    bool has_company = false;
    for (size_t i = 1; i < count; i++) {
        const struct ending *other = &ranks[i]->ending;
        const struct incident_facts *alive = alive_after(ranks[i], first->time_ns);
        is_outlived |=
            alive || other->suspicion >= SUSPICION_SYMPTOM ||
            (is_killed && other->facts && other->began_ns - first->time_ns >= TOGETHER_NS);
        has_company |=
            other->suspicion == SUSPICION_TERMINATED && other->facts->reason == REASON_TERMINATED &&
            other->facts->sender == first->sender && (!alive || other->began_ns < alive->time_ns);
    }
    if (is_killed)
        return is_outlived;
    return first->reason == REASON_TERMINATED && first->sender && !has_company &&
           ((first->sender > 0 && count > 1) || is_outlived);
}

/* A failure follows from an earlier one, and from any trouble that found its rank waiting. */
static void order_host(struct rank *const *ranks, size_t count) {
    struct ending *first = &ranks[0]->ending;
    if ((first->suspicion == SUSPICION_VANISHED || first->suspicion == SUSPICION_TERMINATED) &&
        was_singled_out(ranks, count))
        first->suspicion = SUSPICION_STRUCK;
    enum suspicion earlier = SUSPICION_NONE;
    for (size_t i = 0; i < count && ranks[i]->ending.facts; i++) {
        struct ending *ending = &ranks[i]->ending;
        const struct incident_facts *alive = alive_after(ranks[i], first->began_ns);
        bool was_waiting = alive && alive->stack.is_communicating &&
                           alive->time_ns < ending->began_ns &&
                           !ending->facts->words.failed_before_symptom;
        ending->is_explained =
            earlier >= SUSPICION_GAVE_UP ||
            (earlier >= SUSPICION_SYMPTOM && (was_waiting || ending->suspicion <= earlier)) ||
            (i > 0 && first->suspicion == SUSPICION_STRUCK);
        ending->is_first = i == 0;
        earlier = ending->suspicion > earlier ? ending->suspicion : earlier;
    }
}

void job_find_endings(struct job *job) {
    auto_free struct rank **known = xcalloc(job->size + 1, sizeof(struct rank *));
    size_t count = 0;
    for (struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        rank->ending = first_ending(job, rank);
        if (rank->ending.facts || rank->at[MOMENT_END])
            known[count++] = rank;
    }
    qsort(known, count, sizeof(struct rank *), compare_ranks);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start; end < count && strcmp(host_of(known[start]), host_of(known[end])) == 0;)
            end++;
        order_host(known + start, end - start);
    }
}

size_t job_count_endings(const struct job *job, enum suspicion suspicion) {
    size_t count = 0;
    for (size_t i = 0; i < job->size; i++)
        count += job->ranks[i].ending.suspicion == suspicion;
    return count;
}

const struct rank *job_find_symptom(const struct job *job, enum trouble trouble) {
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++)
        if (rank->ending.suspicion == SUSPICION_SYMPTOM &&
            rank->ending.facts->words.signature->trouble == trouble)
            return rank;
    return NULL;
}
