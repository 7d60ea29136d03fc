#include "collectord/analysis/finding.h"

#include "collectord/analysis/endings.h"
#include "collectord/base/memory.h"

const char *const rank_state_names[RANK_STATE_COUNT] = {
    "unknown", "suspect", "failed", "consequence", "terminated", "waiting", "running", "finished"};

const char *const confidence_names[CONFIDENCE_COUNT] = {NULL, "likely", "certain"};
const char *const advice_names[ADVICE_COUNT] = {NULL, "fix", "retry", "drain"};

const char *cause_name(enum cause cause) {
    static const char *const names[CAUSE_COUNT] = {
        [CAUSE_ABORT] = "abort",   [CAUSE_MISMATCH] = "mismatch", [CAUSE_DEADLOCK] = "deadlock",
        [CAUSE_COMMON] = "common", [CAUSE_STOPPED] = "stopped",   [CAUSE_LOST] = "lost",
        [CAUSE_NONE] = "none",
    };
    return (int)cause < REASON_COUNT ? reason_names[cause] : names[cause];
}

static struct rank_finding rank_at(const struct rank *rank, enum moment moment) {
    const struct incident_facts *shown = rank->at[moment];
    if (!shown)
        return (struct rank_finding){NULL, RANK_UNKNOWN};
    if (moment == MOMENT_HANG)
        return (struct rank_finding){shown,
                                     shown->stack.is_communicating ? RANK_WAITING : RANK_RUNNING};
    const struct incident_facts *failure = rank_own_failure(rank);
    if (failure)
        return (struct rank_finding){failure, RANK_FAILED};
    return (struct rank_finding){shown, shown->is_clean_exit ? RANK_FINISHED : RANK_CONSEQUENCE};
}

struct finding finding_at(const struct job *job, enum moment moment) {
    struct finding finding = {.cause = moment == MOMENT_HANG ? CAUSE_REQUEST : CAUSE_UNKNOWN,
                              .ranks = xcalloc(job->size + 1, sizeof *finding.ranks)};
    for (size_t i = 0; i < job->size; i++) {
        finding.ranks[i] = rank_at(&job->ranks[i], moment);
        if (job->ranks[i].at[moment] && job->ranks[i].at[moment]->reason == REASON_HANG)
            finding.cause = CAUSE_HANG;
    }
    return finding;
}

void finding_done(struct finding *finding) {
    for (size_t i = 0; i < finding->note_count; i++)
        free(finding->notes[i].text);
    free(finding->notes);
    for (size_t i = 0; i < finding->because_count; i++)
        free(finding->because[i].text);
    free(finding->because);
    free(finding->suspect_hosts);
    free(finding->headline);
    free(finding->ranks);
    rank_list_done(&finding->suspects);
}

void finding_add_suspect(struct finding *finding, size_t rank) {
    if (finding->ranks[rank].state != RANK_SUSPECT)
        rank_list_add(&finding->suspects, (int32_t)rank);
    finding->ranks[rank].state = RANK_SUSPECT;
}

void finding_add_failure(struct finding *finding, const struct incident_facts *failure) {
    failure = facts_root_cause(failure);
    if (!finding->suspects.count)
        finding->cause = failure->is_mpi_abort ? CAUSE_ABORT : (enum cause)failure->reason;
    finding->ranks[failure->rank].representative = failure;
    finding_add_suspect(finding, (size_t)failure->rank);
}

struct sentence *finding_add_note(struct finding *finding, const char *format, ...) {
    struct sentence *note = array_push(finding->notes, finding->note_count);
    va_list arguments;
    va_start(arguments, format);
    note->text = string_vprintf(format, arguments);
    va_end(arguments);
    return note;
}

bool finding_note_missing_rank(struct finding *finding, const struct job *job) {
    for (size_t i = 0; i < job->size; i++)
        if (!job->ranks[i].count) {
            finding_add_note(
                finding,
                "a rank of which nothing is known may have ended first: its node's store may "
                "be missing, or it may have exited with code 0 before MPI_Finalize");
            return true;
        }
    return false;
}

const struct incident_facts *finding_suspect(const struct finding *finding) {
    return finding->suspects.count ? finding->ranks[finding->suspects.ranks[0]].representative
                                   : NULL;
}
