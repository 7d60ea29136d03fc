#include "collectord/analysis/rules/first_failure.h"

#include <signal.h>

#include "collectord/base/memory.h"
#include "shm/format/names.h"

/* Ranks that die within this of each other were killed by one hand. */
#define TOGETHER_NS (250 * NS_PER_MS)

/* The higher, the less likely it is to be an answer to something else. */
enum suspicion {
    SUSPICION_NONE,
    SUSPICION_TERMINATED, /* asked to end, as a launcher and a time limit do */
    SUSPICION_VANISHED,   /* killed with the rest of its host */
    SUSPICION_GAVE_UP,    /* by abort, exception or exit, as a rank does that has lost a peer */
    SUSPICION_STRUCK,     /* it alone was killed or terminated */
    SUSPICION_FAULT,
};

struct ending {
    const struct incident_facts *facts;
    enum suspicion suspicion;
};

static enum suspicion suspicion_of_end(const struct incident_facts *facts) {
    switch (facts->reason) {
    case REASON_OOM:
        return SUSPICION_FAULT;
    case REASON_CRASH:
        return facts->signal && facts->signal != SIGABRT ? SUSPICION_FAULT : SUSPICION_GAVE_UP;
    case REASON_EXIT:
        if (facts->is_mpi_abort)
            return SUSPICION_GAVE_UP;
        return facts->exit_code == 0                        ? SUSPICION_NONE
               : exit_code_is_termination(facts->exit_code) ? SUSPICION_TERMINATED
                                                            : SUSPICION_GAVE_UP;
    case REASON_KILLED:
    case REASON_UNKNOWN:
        return SUSPICION_VANISHED;
    case REASON_TERMINATED:
        return SUSPICION_TERMINATED;
    default:
        return SUSPICION_NONE;
    }
}

/* By the incident alone, so it is never SUSPICION_STRUCK. */
static enum suspicion suspicion_of(const struct incident_facts *facts) {
    enum suspicion suspicion = suspicion_of_end(facts);
    return suspicion == SUSPICION_GAVE_UP && facts->gpu_error ? SUSPICION_FAULT : suspicion;
}

bool job_has_fault(const struct job *job) {
    for (size_t i = 0; i < job->count; i++)
        if (!job->incidents[i].is_child && suspicion_of(&job->incidents[i]) == SUSPICION_FAULT)
            return true;
    return false;
}

/* False for the end of a child that its rank outlived, or that says less than the rank's own end.
 */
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

/* By its own host's clock, if that host has saved the hang too. */
static bool precedes_hang(const struct job *job, const struct incident_facts *failure,
                          const struct incident_facts *newest) {
    const struct incident_facts *local = NULL;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (each->reason == newest->reason && facts_is_same_host(each, failure) &&
            (!local || each->time_ns > local->time_ns))
            local = each;
    return failure->time_ns < (local ? local : newest)->time_ns;
}

bool verdict_has_failure_before(const struct verdict *verdict, const struct incident_facts *hang) {
    const struct incident_facts *first = NULL;
    for (const struct rank *rank = verdict->ranks; rank < verdict->ranks + verdict->job->size;
         rank++)
        for (const struct incident_facts *each = rank->incidents;
             each < rank->incidents + rank->count; each++)
            if (suspicion_of(each) >= SUSPICION_VANISHED && ends_its_rank(rank, each) &&
                (!first || each->time_ns < first->time_ns))
                first = each;
    return first && precedes_hang(verdict->job, first, hang);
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

static size_t list_endings(struct verdict *verdict, struct ending **endings) {
    size_t count = 0;
    for (struct rank *rank = verdict->ranks; rank < verdict->ranks + verdict->job->size; rank++)
        for (const struct incident_facts *each = rank->incidents;
             each < rank->incidents + rank->count; each++) {
            enum suspicion suspicion =
                ends_its_rank(rank, each) ? suspicion_of(each) : SUSPICION_NONE;
            if (suspicion || each->reason == REASON_PEER)
                *array_push(*endings, count) = (struct ending){each, suspicion};
            if (suspicion >= SUSPICION_GAVE_UP && !rank->representative) {
                rank->representative = each;
                rank->state = RANK_FAILED;
            }
        }
    return count;
}

static void add_suspect(struct verdict *verdict, const struct incident_facts *facts) {
    facts = facts_root_cause(facts);
    if (!verdict->suspects.count)
        verdict->cause = facts->is_mpi_abort ? "abort" : reason_names[facts->reason];
    verdict->ranks[facts->rank].representative = facts;
    verdict_add_suspect(verdict, &verdict->ranks[facts->rank]);
}

/* In a job of which no rank has ended badly. */
static void suspect_first_error(struct verdict *verdict) {
    const struct job *job = verdict->job;
    const struct incident_facts *first = NULL;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        if (each->rank >= 0 &&
            (each->reason == REASON_ERROR || suspicion_of(each) > SUSPICION_TERMINATED) &&
            (!first || each->time_ns < first->time_ns))
            first = each;
    bool is_clean = true;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++)
        is_clean &= each->reason != REASON_PEER &&
                    (each->rank < 0 || !facts_is_end(each) || each->is_clean_exit);
    verdict->cause = is_clean && job->size ? CAUSE_NONE : reason_names[REASON_UNKNOWN];
    if (first)
        add_suspect(verdict, first);
}

/* Hydra answers the death of one rank by killing all at once. Under Slurm that takes a while. */
static bool is_ended_from_outside(const struct ending *firsts, size_t count) {
    bool is_scheduled = strcmp(firsts->facts->launch.launcher, "slurm") == 0;
    return firsts->suspicion == SUSPICION_TERMINATED ||
           (firsts->suspicion == SUSPICION_VANISHED &&
            (is_scheduled || firsts[count - 1].suspicion == SUSPICION_TERMINATED));
}

/* For ranks that were only ended: a launcher also does that when it has lost one that we miss. */
static void note_unknown_ranks(struct verdict *verdict) {
    verdict_add_note(verdict,
                     "a rank of which nothing is known may have ended first: its node's store may "
                     "be missing, or it may have exited with code 0 before MPI_Finalize");
}

static bool has_unknown_rank(const struct verdict *verdict) {
    for (size_t i = 0; i < verdict->job->size; i++)
        if (!verdict->ranks[i].count)
            return true;
    return false;
}

void verdict_find_first_failure(struct verdict *verdict) {
    auto_free struct ending *endings = NULL;
    size_t count = list_endings(verdict, &endings);
    if (count) {
        qsort(endings, count, sizeof *endings, compare_endings);
        count = keep_first_of_each_host(endings, count);
    }
    if (!count) {
        suspect_first_error(verdict);
        return;
    }
    qsort(endings, count, sizeof *endings, compare_suspicion);
    if (is_ended_from_outside(endings, count)) {
        verdict->cause =
            reason_names[endings[count - 1].suspicion == SUSPICION_TERMINATED ? REASON_TERMINATED
                                                                              : REASON_KILLED];
        if (has_unknown_rank(verdict))
            note_unknown_ranks(verdict);
        return;
    }
    for (size_t i = 0; i < count && endings[i].suspicion == endings->suspicion; i++)
        add_suspect(verdict, endings[i].facts);
    verdict->order_is_uncertain = verdict->suspects.count > 1;
    if (verdict->order_is_uncertain)
        verdict_add_note(verdict,
                         "the order is uncertain: %zu hosts had such a failure, and only their own "
                         "clocks tell them apart",
                         verdict->suspects.count);
    else if (endings->suspicion == SUSPICION_VANISHED)
        verdict_add_note(verdict, "the others were killed straight afterwards, as a launcher does; "
                                  "`kill -9` of the whole job would look the same");
    if (endings->suspicion == SUSPICION_VANISHED && has_unknown_rank(verdict)) {
        verdict->order_is_uncertain = true;
        note_unknown_ranks(verdict);
    }
}

void verdict_mark_consequences(struct verdict *verdict) {
    for (struct rank *rank = verdict->ranks; rank < verdict->ranks + verdict->job->size; rank++)
        if (rank->representative && rank->state == RANK_UNKNOWN &&
            rank->representative->is_clean_exit)
            rank->state = RANK_FINISHED;
        else if (rank->representative && rank->state == RANK_UNKNOWN)
            rank->state =
                verdict->suspects.count || strcmp(verdict->cause, reason_names[REASON_UNKNOWN]) == 0
                    ? RANK_CONSEQUENCE
                    : RANK_TERMINATED;
}
