#include "libclient/crash/incident.h"

#include <errno.h>

#include "libclient/core/console.h"
#include "libclient/core/link.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/crash/attachments.h"
#include "libclient/crash/evidence.h"
#include "libclient/crash/peers.h"
#include "libclient/cxx/exception.h"
#include "shm/base/util.h"
#include "shm/job/slurm.h"

static void announce(uint32_t sequence, const char *cause, const char *host, bool collected) {
    /* Nobody asked for afterlog there, and the job gets one verdict instead of a line a rank. */
    if (run_is_slurms(settings.run))
        return;
    char id[INCIDENT_ID_SIZE];
    incident_id(id, segment_header()->id, sequence);
    const char *parts[] = {
        cause, ": incident ",
        id,    " on ",
        host,  collected ? "" : " (no collector is running; `afterlog recover` saves it)"};
    console_notice(parts, ARRAY_SIZE(parts));
}

void incident_submit(struct evidence *evidence, const char *cause) {
    uint32_t sequence = evidence->sequence;
    evidence_publish(evidence, EVIDENCE_PENDING);
    bool collected = link_notify(MESSAGE_PENDING);
    if (cause)
        announce(sequence, cause, link_facts().host, collected);
}

/* A script may run Python only to see whether it fails. Then the script's own end will tell. */
static bool is_exception_of_rank(const struct evidence *evidence) {
    uint32_t flags = segment_header()->flags;
    return evidence->kind == EVIDENCE_PYTHON_EXCEPTION &&
           (!(flags & SEGMENT_FLAG_HELPER) ||
            (flags & (SEGMENT_FLAG_FORKED | SEGMENT_FLAG_WORKER)));
}

static int rank_end_of(const struct evidence *evidence) {
    bool is_asked_to_end = evidence->kind == EVIDENCE_SIGNAL && !signal_is_crash(evidence->signal);
    return RANK_IS_HELD | (is_asked_to_end ? RANK_IS_TERMINATED : RANK_IS_AT_FAULT);
}

int incident_submit_and_wait(struct evidence *evidence, const char *cause) {
    uint32_t sequence = evidence->sequence;
    struct collector_facts facts = link_facts();
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + facts.crash_timeout_ms * NS_PER_MS;
    if (evidence == evidence_final()) {
        deadline_ns -= exception_delay_ns();
        /* Should the process be killed during the callback, the evidence still counts. */
        evidence_publish(evidence, EVIDENCE_PROVISIONAL);
    }
    attachments_run_callback(sequence, deadline_ns);

    evidence_publish(evidence, EVIDENCE_HELD);
    bool ends_rank = evidence == evidence_final() || is_exception_of_rank(evidence);
    int end = rank_end_of(evidence);
    if (ends_rank)
        peers_await_copies(end, deadline_ns);
    bool collected = load_relaxed(&evidence->state) != EVIDENCE_HELD || link_notify(MESSAGE_HELD);
    announce(sequence, cause, facts.host, collected);
    int result = collected ? link_wait(evidence, sequence, deadline_ns) : -ENOTCONN;
    if (result == 0 && ends_rank && (end & RANK_IS_AT_FAULT))
        peers_await_report(deadline_ns);
    if (result < 0)
        swap_if(&evidence->state, EVIDENCE_HELD, EVIDENCE_PENDING);
    return result;
}
