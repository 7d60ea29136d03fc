#include "collectord/analysis/finding.h"

#include "collectord/analysis/endings.h"
#include "collectord/analysis/waits.h"
#include "collectord/base/memory.h"
#include <signal.h>

const char *const rank_state_names[RANK_STATE_COUNT] = {
    "unknown", "suspect", "failed", "consequence", "terminated", "waiting", "running", "finished"};

const char *const confidence_names[CONFIDENCE_COUNT] = {NULL, "likely", "certain"};
const char *const advice_names[ADVICE_COUNT] = {NULL, "fix", "retry", "drain"};

const char *cause_name(enum cause cause) {
    static const char *const names[CAUSE_COUNT] = {
        [CAUSE_ABORT] = "abort",   [CAUSE_MISMATCH] = "mismatch", [CAUSE_DEADLOCK] = "deadlock",
        [CAUSE_COMMON] = "common", [CAUSE_STOPPED] = "stopped",   [CAUSE_HARDWARE] = "hardware",
        [CAUSE_LOST] = "lost",     [CAUSE_SLOW] = "slow",         [CAUSE_NONE] = "none",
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
    if (ending_is_failure(&rank->ending))
        return (struct rank_finding){rank->ending.facts, RANK_FAILED};
    if (rank->ending.suspicion == SUSPICION_SYMPTOM && rank->ending.facts->stack.key)
        shown = rank->ending.facts;
    return (struct rank_finding){
        shown, shown->is_clean_exit || rank->ending.suspicion == SUSPICION_LEFT ? RANK_FINISHED
                                                                                : RANK_CONSEQUENCE};
}

struct finding finding_at(const struct job *job, enum moment moment) {
    struct finding finding = {.moment = moment,
                              .cause = moment == MOMENT_HANG ? CAUSE_REQUEST : CAUSE_UNKNOWN,
                              .ranks = xcalloc(job->size + 1, sizeof *finding.ranks)};
    for (size_t i = 0; i < job->size; i++) {
        finding.ranks[i] = rank_at(&job->ranks[i], moment);
        const struct rank_waits *waits = &job->waits[moment]->ranks[i];
        if (finding.ranks[i].state == RANK_RUNNING && waits->count && !waits->is_elsewhere)
            finding.ranks[i].state = RANK_WAITING;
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
    host_list_done(&finding->suspect_hosts);
    free(finding->headline);
    free(finding->ranks);
    rank_list_done(&finding->suspects);
}

void finding_add_suspect(struct finding *finding, size_t rank) {
    if (finding->ranks[rank].state != RANK_SUSPECT)
        rank_list_add(&finding->suspects, (int32_t)rank);
    finding->ranks[rank].state = RANK_SUSPECT;
}

void finding_add_host(struct finding *finding, const char *host) {
    *array_push(finding->suspect_hosts.names, finding->suspect_hosts.count) = xstrdup(host);
}

void finding_add_ending(struct finding *finding, const struct ending *ending) {
    const struct incident_facts *facts = ending->facts;
    enum reason reason = facts->reason;
    if (facts->begun_ns && ending->suspicion >= SUSPICION_LEFT && reason != REASON_CRASH)
        reason = facts->begun_code < 0 ? REASON_CRASH : REASON_EXIT;
    else if (reason == REASON_PEER)
        reason = facts->gpu_error           ? REASON_CRASH
                 : facts->signal == SIGKILL ? REASON_KILLED
                                            : REASON_UNKNOWN;
    if (!finding->suspects.count)
        finding->cause = facts->is_mpi_abort ? CAUSE_ABORT : (enum cause)reason;
    finding->ranks[facts->rank].representative = facts;
    finding_add_suspect(finding, (size_t)facts->rank);
}

struct sentence *finding_add_note(struct finding *finding, const char *format, ...) {
    struct sentence *note = array_push(finding->notes, finding->note_count);
    va_list arguments;
    va_start(arguments, format);
    note->text = string_vprintf(format, arguments);
    va_end(arguments);
    return note;
}

void finding_add_evidence(struct finding *finding, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    array_push(finding->because, finding->because_count)->text = string_vprintf(format, arguments);
    va_end(arguments);
}

const struct incident_facts *finding_focus(const struct finding *finding) {
    return finding_suspect(finding) ?: finding->example;
}

const struct incident_facts *finding_suspect(const struct finding *finding) {
    return finding->suspects.count ? finding->ranks[finding->suspects.ranks[0]].representative
                                   : NULL;
}
