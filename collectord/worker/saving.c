#include "collectord/worker/saving.h"

#include <fcntl.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/worker/activity.h"
#include "collectord/worker/amendments.h"
#include "collectord/worker/backtrace_chunk.h"
#include "collectord/worker/evidence_slots.h"
#include "collectord/worker/forks.h"
#include "collectord/worker/stop.h"
#include "collectord/worker/storing.h"

/* True if the incident that was saved when another rank failed holds every record. */
static bool is_saved_as_peer(const struct worker *worker) {
    uint64_t until_ticks = worker->segment.reader.header.peer_note.stored_until_ticks;
    return until_ticks && activity_newest_ticks(&worker->segment.reader) <= until_ticks;
}

static bool save(struct worker *worker, struct capture_request request) {
    const struct work *work = worker->work;
    request.segment = &worker->segment;
    bool is_imposed = request.is_ending && cause_is_clearing_up(&request.cause);
    if (is_imposed && work->is_left_behind)
        return true;
    request.cause.is_stopped |= is_imposed && work->was_stopped;
    if (is_imposed && work->follows_failure) {
        request.cause.reason = REASON_PEER;
        if (work->death && is_saved_as_peer(worker))
            return true;
    }
    if (!(work->config->saved_reasons >> request.cause.reason & 1))
        worker->outcome.discard = DISCARD_REASON;
    else if (request.is_ending && !cause_is_clean_exit(&request.cause) ? work->saves_endings
                                                                       : work->saves_others)
        worker->outcome.error = storing_capture(worker, &request);
    else
        worker->outcome.discard = DISCARD_AS_TOLD;
    if (worker->outcome.discard)
        mapped_segment_count_dropped(&worker->segment);
    return worker->outcome.error == 0;
}

static const char *why_unsaved(const struct outcome *outcome) {
    return outcome->error                        ? strerror(-outcome->error)
           : outcome->discard == DISCARD_NONE    ? NULL
           : outcome->discard == DISCARD_REASON  ? "its settings leave errors out"
           : outcome->discard == DISCARD_NO_ROOM ? "its store is full"
                                                 : "this user is over a limit";
}

static void save_evidence(struct worker *worker, const struct found_evidence *found) {
    char id[INCIDENT_ID_SIZE];
    incident_id(id, worker->segment.id, found->evidence.sequence);
    bool is_ending = found->evidence.sequence == 0;
    bool done = save(worker, (struct capture_request){.id = id,
                                                      .cause = cause_of_evidence(&found->evidence),
                                                      .chunk = &found->chunk,
                                                      .evidence = &found->evidence,
                                                      .is_ending = is_ending});
    backtrace_answer(&worker->segment, found->evidence.sequence, first_thread_of(worker->stacks),
                     why_unsaved(&worker->outcome));
    mapped_segment_move_evidence(&worker->segment, found->chunk.offset, EVIDENCE_HELD,
                                 EVIDENCE_PENDING);
    if (done)
        mapped_segment_move_evidence(&worker->segment, found->chunk.offset, EVIDENCE_PENDING,
                                     is_ending ? EVIDENCE_SAVED : EVIDENCE_FREE);
}

static bool save_death(struct worker *worker) {
    struct found_evidence final;
    bool has_final = evidence_find_final(&worker->segment.reader, &final);
    enum evidence_state state = has_final ? final.evidence.state : EVIDENCE_FREE;
    struct cause cause = cause_of_death(worker->work->death, &worker->segment.reader.header,
                                        state == EVIDENCE_PROVISIONAL ? &final.evidence : NULL);
    if (state == EVIDENCE_SAVED || cause.reason == REASON_NONE)
        return true;
    if (has_final && !worker->segment.reader.header.exited)
        cause_add_loader_error(&cause, &final.evidence);
    char id[INCIDENT_ID_SIZE];
    incident_id(id, worker->segment.id, 0);
    return save(worker,
                (struct capture_request){.id = id,
                                         .cause = cause,
                                         .chunk = cause.uses_evidence ? &final.chunk : NULL,
                                         .evidence = cause.uses_evidence ? &final.evidence : NULL,
                                         .is_ending = true});
}

static void remove_name(int root_fd, const char *path, int segment_fd) {
    struct stat named;
    struct stat ours;
    if (fstatat(root_fd, path, &named, AT_SYMLINK_NOFOLLOW) == 0 && fstat(segment_fd, &ours) == 0 &&
        is_same_file(&named, &ours))
        unlinkat(root_fd, path, 0);
}

static void remove_segment(const struct work *work) {
    auto_free char *path = concat(SEGMENT_DIRECTORY "/", work->segment->name, NULL);
    remove_name(AT_FDCWD, path, work->segment->fd);
    if (work->view->root_fd >= 0)
        remove_name(work->view->root_fd, path + 1, work->segment->fd);
}

/* Under the lock, so that another worker's stop is not taken for a debugger's. */
static bool is_stopped(const struct worker *worker) {
    mapped_segment_lock(&worker->segment, SEGMENT_LOCK_TRACER, true);
    bool result = process_is_suspended(worker->work->pid) || process_is_debugged(worker->work->pid);
    mapped_segment_unlock(&worker->segment, SEGMENT_LOCK_TRACER);
    return result;
}

static void save_dump(struct worker *worker, const struct dump_order *order) {
    struct peer_note *note = &((struct segment_header *)worker->segment.base)->peer_note;
    bool is_peer = order->reason == REASON_PEER;
    uint64_t ticks = clock_ticks(worker->segment.reader.header.clock);
    if (is_peer && worker->work->follows_failure)
        store_relaxed(&note->monotonic_ns, clock_ns(CLOCK_MONOTONIC));
    size_t child_count = order->includes_children ? forks_report(worker->work) : 0;
    auto_free char *note_on_children =
        child_count > order->children_max
            ? string_printf("of its %zu children, at most %zu were saved", child_count,
                            order->children_max)
        : child_count && !is_peer ? xstrdup("its children have incidents of their own, with their "
                                            "stacks; see `afterlog list`")
                                  : NULL;
    save(worker, (struct capture_request){.id = order->id,
                                          .cause = {.reason = order->reason,
                                                    .exit_code = -1,
                                                    .is_stopped = is_stopped(worker),
                                                    .needs_life = is_peer || order->is_of_child,
                                                    .note = note_on_children,
                                                    .message = order->message}});
    if (is_peer && worker->outcome.saved)
        store_relaxed(&note->stored_until_ticks, ticks);
}

static void save_what_is_due(struct worker *worker) {
    const struct work *work = worker->work;
    struct found_evidence found;
    bool has_more = false;
    bool has_evidence = evidence_claim(&worker->segment, &found, &has_more);
    worker->outcome.more = has_more;
    bool is_held = has_evidence && found.evidence.state == EVIDENCE_HELD && !work->death;
    /* A spooled incident comes before its evidence, which lacks the other threads. */
    if (!is_held && storing_drain_spool(worker))
        return;
    if (has_evidence) {
        save_evidence(worker, &found);
        worker->outcome.more |= work->death != NULL;
    } else if (work->death && save_death(worker)) {
        amend_after_death(worker);
        remove_segment(work);
    }
}

void worker_do_work(struct worker *worker) {
    const struct work *work = worker->work;
    if (work->only_probes)
        worker->outcome.activity = activity_read(&worker->segment.reader);
    else if (work->dump)
        save_dump(worker, work->dump);
    else
        save_what_is_due(worker);
}
