/* Most ranks failed alike, or were on the same way to it, as after a bad input. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

#include <ctype.h>

#include "collectord/model/frames.h"
#include <signal.h>

/* Apart from their numbers, such as a rank's. */
static bool say_the_same(const char *a, const char *b) {
    for (; a && b; a++, b++) {
        while (isdigit((unsigned char)*a))
            a++;
        while (isdigit((unsigned char)*b))
            b++;
        if (*a != *b || !*a)
            return *a == *b;
    }
    return false;
}

static bool fail_alike(const struct incident_facts *a, const struct incident_facts *b) {
    auto_free char *line_a = describe_line(a);
    auto_free char *line_b = describe_line(b);
    if (*line_a && *line_b && strcmp(line_a, line_b) != 0)
        return say_the_same(a->message, b->message) && !a->is_mpi_abort;
    if (a->message && b->message)
        return strncmp(a->message, b->message, strcspn(a->message, ":") + 1) == 0 ||
               say_the_same(a->message, b->message);
    return (a->begun_ns && b->begun_ns) ||
           (a->reason == b->reason && a->signal == b->signal && a->is_mpi_abort == b->is_mpi_abort);
}

static bool handles_errors(const char *function) {
    return strcasestr(function, "error") || strcasestr(function, "fatal") ||
           strcasestr(function, "abort");
}

/* Such as LAMMPS's Error::all(), in which ranks meet before they end. */
static bool is_in_same_error_routine(const struct incident_facts *failure,
                                     const struct incident_facts *other) {
    const struct stack_frame *routine = thread_own_frame(&failure->stack.thread);
    const struct stack_thread *thread = &other->stack.thread;
    if (!routine || failure->reason != REASON_EXIT || !handles_errors(routine->function) ||
        frame_is_transport(routine))
        return false;
    return thread_has_function(thread, routine->function);
}

/* For a rank that was saved or ended before it could fail too. */
static bool is_on_the_way(const struct incident_facts *failure,
                          const struct incident_facts *other) {
    bool is_starting = other->stack.is_importing && !other->joined && !failure->joined;
    /* Ranks that agree on an error finalize together, and most then exit without a word. */
    bool is_agreed = failure->joined == LIBRARY_MPI && failure->has_left &&
                     failure->reason == REASON_EXIT && !facts_message(failure);
    return is_starting || is_agreed || is_in_same_error_routine(failure, other) ||
           (other->words.is_error && failure->words.is_error &&
            say_the_same(failure->words.text, other->words.text));
}

static bool is_like(const struct incident_facts *failure, const struct rank *rank) {
    return ending_is_failure(&rank->ending)
               ? fail_alike(failure, rank->ending.facts)
               : rank->at[MOMENT_END] && rank->ending.suspicion != SUSPICION_SYMPTOM &&
                     is_on_the_way(failure, rank->at[MOMENT_END]);
}

/* The one failure that can have a majority, by Boyer and Moore's vote. */
static const struct incident_facts *commonest_failure(const struct job *job) {
    const struct incident_facts *leader = NULL;
    size_t lead = 0;
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        if (!ending_is_failure(&rank->ending))
            continue;
        leader = lead ? leader : rank->ending.facts;
        lead += fail_alike(leader, rank->ending.facts) ? 1 : (size_t)-1;
    }
    return leader;
}

/* Often only rank 0 prints the message. */
static int telling(const struct incident_facts *facts) {
    return facts->message && !facts->is_mpi_abort ? 3
           : facts->words.is_error                ? 2
                                                  : facts_message(facts) != NULL;
}

bool rule_common(const struct job *job, struct finding *finding) {
    const struct incident_facts *failure = commonest_failure(job);
    __attribute__((cleanup(rank_list_done))) struct rank_list alike = {0};
    const struct incident_facts *teller = failure;
    size_t failed = 0;
    for (size_t i = 0; failure && i < job->size; i++) {
        const struct rank *rank = &job->ranks[i];
        bool is_alike = is_like(failure, rank);
        /* Victims fail alike too, in words that may have no signature. */
        if (!is_alike && !rank->ending.is_explained && rank->ending.suspicion >= SUSPICION_STRUCK)
            return false;
        if (!is_alike)
            continue;
        rank_list_add(&alike, (int32_t)i);
        failed += ending_is_failure(&rank->ending);
        if (telling(finding->ranks[i].representative) > telling(teller))
            teller = finding->ranks[i].representative;
    }
    size_t known = job->size - job_count_unknown(job, MOMENT_END);
    if (alike.count < 2 || 2 * alike.count <= known ||
        (suspicion_of(failure) == SUSPICION_DOUBTFUL && alike.count < job->size))
        return false;
    for (size_t i = 0; i < alike.count; i++)
        finding->ranks[alike.ranks[i]].state = RANK_FAILED;
    finding->cause = CAUSE_COMMON;
    /* Ranks also abort inside MPI when their launcher is gone. */
    finding->advice = suspicion_of(failure) == SUSPICION_DOUBTFUL ? ADVICE_NONE : ADVICE_FIX;
    failure = teller == job->ranks[teller->rank].ending.facts &&
                      ending_is_failure(&job->ranks[teller->rank].ending)
                  ? teller
                  : failure;
    finding->example = teller;
    auto_free char *who = rank_list_phrase(&alike);
    auto_free char *how = describe_failure(
        failure, failure->signal && failure->signal != SIGABRT ? NULL : facts_message(teller));
    finding->headline =
        string_printf("%s failed alike, so no one rank is to blame; rank %d %s",
                      alike.count == job->size ? "all ranks" : who, failure->rank, how);
    finding_add_evidence(finding, "%zu of the %zu known ranks failed in that way", failed, known);
    if (failed < alike.count)
        finding_add_evidence(
            finding, "%zu more had not come as far, or had said the same, when the job was ended",
            alike.count - failed);
    if (teller != failure)
        finding_add_evidence(finding, "the message is rank %d's", teller->rank);
    return true;
}
