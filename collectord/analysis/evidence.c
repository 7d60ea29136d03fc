#include "collectord/analysis/evidence.h"

#include "collectord/analysis/endings.h"
#include "collectord/analysis/waits.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"

/* What became of a rank that is no suspect, in words for one rank or several. NULL: nothing to say.
 */
static char *describe_other(const struct rank *rank, const struct rank_finding *found) {
    static const char *const symptoms[TROUBLE_COUNT] = {
        [TROUBLE_TIMEOUT] = "timed out waiting for another rank",
        [TROUBLE_LOST] = "lost the connection to another rank",
        [TROUBLE_MISMATCH] = "got a message of the wrong size"};
    const struct ending *ending = &rank->ending;
    if (!found->representative || found->state == RANK_SUSPECT || found->state == RANK_RUNNING)
        return NULL;
    if (found->state == RANK_WAITING)
        return xstrdup("waited for another rank");
    if (ending->suspicion == SUSPICION_SYMPTOM)
        return string_printf("%s (%s), which is a symptom",
                             symptoms[ending->facts->words.signature->trouble],
                             ending->facts->words.signature->library);
    if (found->state == RANK_FAILED)
        return xstrdup(ending->is_explained
                           ? "failed too, but after earlier trouble on the same host"
                           : "failed too");
    if (found->state == RANK_FINISHED)
        return xstrdup("exited with code 0");
    if (found->representative->stack.is_communicating || facts_awaited_call(found->representative))
        return xstrdup("only waited for other ranks");
    return xstrdup(ending->facts ? "got a signal from the launcher or from outside"
                                 : "had not failed");
}

static void add_others(struct finding *finding, const struct job *job) {
    __attribute__((cleanup(string_index_done))) struct string_index index = {0};
    struct outcome {
        char *text;
        struct rank_list ranks;
    } *outcomes = NULL;
    size_t count = 0;
    for (size_t i = 0; i < job->size; i++) {
        auto_free char *text = describe_other(&job->ranks[i], &finding->ranks[i]);
        if (!text)
            continue;
        size_t number = string_index_add(&index, text);
        if (number >= count)
            array_push(outcomes, count)->text = xstrdup(text);
        rank_list_add(&outcomes[number].ranks, (int32_t)i);
    }
    for (size_t i = 0; i < count; i++) {
        auto_free char *who = rank_list_phrase(&outcomes[i].ranks);
        finding_add_evidence(finding, "%s %s", who, outcomes[i].text);
        rank_list_done(&outcomes[i].ranks);
        free(outcomes[i].text);
    }
    free(outcomes);
}

static void add_hosts(struct finding *finding) {
    __attribute__((cleanup(string_index_done))) struct string_index hosts = {0};
    for (size_t i = 0; i < finding->suspect_hosts.count; i++)
        string_index_add(&hosts, finding->suspect_hosts.names[i]);
    for (size_t i = 0; i < finding->suspects.count; i++) {
        const struct incident_facts *suspect =
            finding->ranks[finding->suspects.ranks[i]].representative;
        if (suspect && string_index_add(&hosts, suspect->host) == finding->suspect_hosts.count)
            finding_add_host(finding, suspect->host);
    }
}

static enum advice advice_for(enum cause cause) {
    switch ((int)cause) {
    case CAUSE_KILLED:
    case CAUSE_TERMINATED:
    case CAUSE_UNKNOWN:
    case CAUSE_STOPPED:
    case CAUSE_LOST:
        return ADVICE_RETRY;
    case CAUSE_REQUEST:
    case CAUSE_SLOW:
        return ADVICE_NONE;
    default:
        return ADVICE_FIX;
    }
}

/* Says so where ranks wait in a library whose calls are not recorded. */
static void note_missing_calls(struct finding *finding, const struct job *job) {
    const struct waits *waits = job->waits[finding->moment];
    if (finding->cause != CAUSE_HANG && finding->cause != CAUSE_REQUEST)
        return;
    bool is_in_mpi = false;
    for (size_t i = 0; i < job->size; i++) {
        const struct incident_facts *each = finding->ranks[i].representative;
        if (each && each->calls && each->calls->problem) {
            finding_add_note(finding, "in rank %zu, %s", i, each->calls->problem);
            return;
        }
        const char *function =
            each && each->stack.thread.frame_count ? each->stack.thread.frames[0]->function : "";
        is_in_mpi |=
            strncasecmp(function, "MPI_", strlen("MPI_")) == 0 && !strcasestr(function, "init");
    }
    if (is_in_mpi && !waits->has_calls)
        finding_add_note(finding,
                         "this goes by the stacks alone, since MPI's calls were not recorded");
}

void finding_conclude(struct finding *finding, const struct job *job) {
    bool has_suspect = finding->suspects.count;
    if (!has_suspect || !finding->confidence)
        finding->confidence = !has_suspect                  ? CONFIDENCE_NONE
                              : finding->order_is_uncertain ? CONFIDENCE_LIKELY
                                                            : CONFIDENCE_CERTAIN;
    if (!finding->advice && has_suspect)
        finding->advice = advice_for(finding->cause);
    if (finding->cause != CAUSE_COMMON && finding->cause != CAUSE_NONE)
        add_others(finding, job);
    add_hosts(finding);
    note_missing_calls(finding, job);
    if (finding->moment == MOMENT_HANG && job->stale_count)
        finding_add_note(finding, "%zu rank%s saved at another time than these, and left out",
                         job->stale_count, job->stale_count == 1 ? " was" : "s were");
}
