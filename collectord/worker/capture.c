#include "collectord/worker/capture.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <malloc.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "collectord/base/files.h"
#include "collectord/base/proc.h"
#include "collectord/model/format.h"
#include "collectord/store/log_writer.h"
#include "collectord/worker/source.h"
#include "collectord/worker/summary.h"
#include "collectord/worker/symbolizer.h"
#include "shm/format/owner.h"

#define FUSE_MAGIC 0x65735546

/* A capture, with the state that is not for sources. */
struct capturer {
    struct capture capture;
    struct live_process process;
    struct history *history;
    struct clock_anchor copied_at;
};

/* False once the process is no longer in the state that the incident is about. */
static bool is_reachable(const struct capture *capture) {
    const struct capture_request *request = capture->request;
    if (capture->work->death || capture->work->pid <= 0 || !segment_has_owner(request->segment->fd))
        return false;
    return !request->chunk ||
           load_relaxed(&((const struct evidence *)request->chunk->data)->state) == EVIDENCE_HELD;
}

/* `stopped` is NULL if the process could not be stopped, or need not be. */
static void copy_memory(void *context, struct stopped_process *stopped) {
    struct capturer *capturer = context;
    struct capture *capture = &capturer->capture;
    struct ring_aside asides[RING_KIND_COUNT];
    size_t aside_count =
        capture->evidence ? rings_aside_in(capture->request->chunk, capture->evidence, asides) : 0;
    capturer->history = history_new(capture->reader, asides, aside_count);
    capture->process = is_reachable(capture) ? &capturer->process : NULL;
    capture->is_stopped = capture->process && stopped;
    if (capture->is_stopped)
        live_copy_threads(stopped, &capture->snapshot);
    sources_copy(capture);
    capture->process = NULL;
    capturer->copied_at = clock_anchor_now(capture->reader->header.clock);
}

/* Most of a copy's time goes to page faults, which a process that lives on need not wait for. */
static void rehearse_copy(const struct segment_reader *reader) {
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    history_free(history_new(reader, NULL, 0));
}

static void copy_process(struct capturer *capturer) {
    struct capture *capture = &capturer->capture;
    const struct capture_request *request = capture->request;
    if (request->evidence)
        snapshot_add_evidence(&capture->snapshot, &capture->reader->header, request->chunk,
                              request->evidence);
    int result = -ESRCH;
    if (is_reachable(capture)) {
        if (!request->evidence && !request->cause.needs_life)
            rehearse_copy(capture->reader);
        /* A process can have only one tracer. */
        mapped_segment_lock(request->segment, SEGMENT_LOCK_TRACER, true);
        live_process_init(&capturer->process, capture->work->pid);
        result = live_process_stop(&capturer->process, copy_memory, capturer);
        mapped_segment_unlock(request->segment, SEGMENT_LOCK_TRACER);
        if (result < 0)
            summary_note(capture->summary, "no stacks of %s threads: ptrace: %s",
                         request->evidence ? "the other" : "the", strerror(-result));
    } else if (request->evidence && capture_expects_process(capture)) {
        summary_note(
            capture->summary,
            "no stacks of any other threads: the collector did not reach the process in time");
    }
    if (result < 0)
        copy_memory(capturer, NULL);
    live_process_done(&capturer->process);
}

/* True if a FUSE server may be behind the root, as in Apptainer. May block on that server. */
static bool root_may_end_with_process(int root_fd) {
    struct statfs file_system;
    struct stat theirs;
    struct stat ours;
    /* A diskless node's own root is often an overlay too. */
    return fstatfs(root_fd, &file_system) == 0 &&
           (file_system.f_type == OVERLAYFS_SUPER_MAGIC || file_system.f_type == FUSE_MAGIC) &&
           fstat(root_fd, &theirs) == 0 && stat("/", &ours) == 0 && !is_same_file(&theirs, &ours);
}

static void release(const struct capture *capture) {
    const struct capture_request *request = capture->request;
    if (request->chunk)
        mapped_segment_move_evidence(request->segment, request->chunk->offset, EVIDENCE_HELD,
                                     EVIDENCE_PENDING);
    packet_send(capture->work->channel, &(struct packet){.type = PACKET_COPIED});
}

static bool was_caught_alive(const struct capture *capture) {
    for (size_t i = 0; i < capture->snapshot.thread_count; i++)
        if (capture->snapshot.threads[i].has_registers && capture->snapshot.module_count)
            return true;
    struct proc_stat stat;
    return is_reachable(capture) && proc_stat_read(capture->work->pid, &stat) && !stat.exiting;
}

static struct clock_anchor best_anchor(const struct capturer *capturer) {
    const struct segment_header *header = &capturer->capture.reader->header;
    if (capturer->capture.evidence)
        return capturer->capture.evidence->at;
    return header->exited ? header->ended : capturer->copied_at;
}

static void set_time_span(struct capturer *capturer) {
    struct capture *capture = &capturer->capture;
    const struct segment_header *header = &capture->reader->header;
    const struct evidence *evidence = capture->request->evidence;
    /* A process that goes on has records from after the event. One that ends keeps them all. */
    bool goes_on = evidence && evidence->sequence;
    capture->from_ticks = goes_on ? evidence->cleared_before_ticks : header->cleared_before_ticks;
    capture->until_ticks = goes_on ? evidence->at.ticks : UINT64_MAX;
    capture->scale = clock_scale_between(header->started, best_anchor(capturer));
}

static int64_t incident_time_ns(const struct capturer *capturer, const struct log_totals *totals) {
    const struct capture *capture = &capturer->capture;
    const struct death *death = capture->work->death;
    if (capture->evidence || !death || capture->reader->header.exited)
        return best_anchor(capturer).realtime_ns;
    if (death->realtime_ns)
        return death->realtime_ns;
    summary_note(capture->summary, "nobody saw it end; the time is that of its last record");
    return totals->records ? totals->last_realtime_ns : capture->reader->header.started.realtime_ns;
}

static int format_log(struct capturer *capturer) {
    struct capture *capture = &capturer->capture;
    if (!capturer->history)
        return -ENOMEM;
    history_limit(capturer->history, capture->from_ticks, capture->until_ticks);
    struct log_totals totals;
    struct blob log = {0};
    int result = log_compress((struct log_sources){capturer->history, capture->records,
                                                   capture->record_count, sources_rewrite, capture},
                              &capture->scale, &log, &totals);
    draft_add_buffer(capture->draft, LOG_FILE, log);
    const struct segment_header *header = &capture->reader->header;
    struct losses losses = history_losses(capturer->history);
    struct summary *summary = capture->summary;
    summary->records = totals.records;
    summary->last_record_ns = totals.records ? totals.last_realtime_ns : 0;
    summary->losses = (struct loss_counts){.overwritten = losses.overwritten,
                                           .dropped = header->records_dropped,
                                           .incomplete = losses.incomplete,
                                           .damaged = losses.damaged,
                                           .incidents = header->incidents_dropped};
    summary->time_ns = incident_time_ns(capturer, &totals);
    return capture->request->cause.needs_records && !totals.records ? -ENODATA : result;
}

static void capturer_done(struct capturer *capturer) {
    history_free(capturer->history);
    sources_done(&capturer->capture);
    snapshot_done(&capturer->capture.snapshot);
}

int capture_incident(struct work *work, const struct capture_request *request, struct draft *draft,
                     struct stacks **stacks) {
    draft->summary = summary_new(work, request);
    const struct segment_reader *reader = &request->segment->reader;
    __attribute__((cleanup(capturer_done))) struct capturer capturer = {
        .capture = {.request = request,
                    .work = work,
                    .reader = reader,
                    .evidence = request->cause.evidence_is_earlier ? NULL : request->evidence,
                    .draft = draft,
                    .summary = draft->summary},
        .process.memory_fd = -1};
    struct capture *capture = &capturer.capture;
    snapshot_init(&capture->snapshot, &reader->header);
    sources_init(capture);
    copy_process(&capturer);
    if (request->cause.needs_life && !was_caught_alive(capture))
        return -ENODATA;
    /* The process waits no longer than crash_timeout in any case. */
    bool needs_process = root_may_end_with_process(work->view->root_fd);
    if (!needs_process)
        release(capture);
    if (capture->snapshot.root_fd < 0)
        capture->snapshot.root_fd = dup(work->view->root_fd);

    /* The log is formatted while the symbolizer runs. */
    struct symbolizer symbolizer;
    symbolizer_start(&symbolizer, &capture->snapshot, &work->cache,
                     work->config->symbolize_timeout_ms);
    symbol_cache_leave(&work->cache);
    set_time_span(&capturer);
    sources_finish(capture, BEFORE_LOG);
    int result = format_log(&capturer);
    *stacks = symbolizer_finish(&symbolizer, draft);
    capture->first_thread = first_thread_of(*stacks);
    if (needs_process)
        release(capture);
    sources_finish(capture, AFTER_STACKS);
    return result;
}
