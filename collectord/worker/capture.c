#include "collectord/worker/capture.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <malloc.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "collectord/base/files.h"
#include "collectord/base/proc.h"
#include "collectord/model/json_values.h"
#include "collectord/store/log_writer.h"
#include "collectord/symbols/symbolizer.h"
#include "collectord/worker/sources/attachments.h"
#include "collectord/worker/sources/environment.h"
#include "collectord/worker/sources/exception.h"
#include "collectord/worker/sources/gpu_error.h"
#include "collectord/worker/sources/mpi_calls.h"
#include "collectord/worker/sources/trace.h"
#include "collectord/worker/summary.h"
#include "shm/format/owner.h"

#define FUSE_MAGIC 0x65735546

struct capture {
    const struct capture_request *request;
    const struct segment_reader *reader;
    struct incident_files *files;
    struct snapshot snapshot;
    struct live_process process;
    struct history *history;
    struct mpi_calls *mpi;
    struct trace_chunk *trace;
    struct trace_totals totals;
    struct clock_anchor copied_at;
    struct clock_scale scale;
    bool copied;
};

/* False once the process is no longer in the state that the incident is about. */
static bool is_reachable(const struct capture *capture) {
    const struct capture_request *request = capture->request;
    if (request->death || request->pid <= 0 || !segment_has_owner(request->segment->fd))
        return false;
    return !request->chunk ||
           load_relaxed(&((const struct evidence *)request->chunk->data)->state) == EVIDENCE_HELD;
}

/* The evidence, if it is of the moment that the incident is about. */
static const struct evidence *evidence_of_moment(const struct capture_request *request) {
    return request->cause.evidence_is_earlier ? NULL : request->evidence;
}

static bool takes_attachments(const struct capture_request *request) {
    if (!evidence_of_moment(request))
        return !request->death;
    return request->evidence->kind != EVIDENCE_ERROR && request->evidence->kind != EVIDENCE_EXIT;
}

static bool copy_memory(void *context) {
    struct capture *capture = context;
    const struct capture_request *request = capture->request;
    const struct evidence *evidence = evidence_of_moment(request);
    struct ring_aside asides[RING_KIND_COUNT];
    size_t aside_count = evidence ? rings_aside_in(request->chunk, evidence, asides) : 0;
    capture->history = history_new(capture->reader, asides, aside_count);
    capture->mpi = mpi_calls_copy(capture->reader);
    capture->trace = trace_chunk_copy(capture->reader);
    trace_totals_read(&capture->totals, capture->reader);
    capture->copied_at = clock_anchor_now(capture->reader->header.clock);
    capture->copied = true;

    json_t *summary = capture->files->summary;
    if (evidence)
        summary_set_annotations(
            summary,
            (const struct annotation *)(request->chunk->data + evidence->annotations.offset),
            evidence->annotations.size / sizeof(struct annotation));
    else if (!request->segment->header_damaged)
        summary_set_annotations(summary,
                                ((const struct segment_header *)capture->reader->base)->annotations,
                                ANNOTATION_COUNT);

    bool reachable = is_reachable(capture);
    if (takes_attachments(request))
        attachments_copy_regions(capture->files, &capture->reader->header,
                                 reachable ? &capture->process : NULL);
    if (takes_attachments(request) && evidence)
        attachments_copy_output(capture->files, capture->reader, evidence->sequence);
    return reachable;
}

/* Most of a copy's time goes to page faults, which a process that lives on need not wait for. */
static void rehearse_copy(const struct segment_reader *reader) {
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    history_free(history_new(reader, NULL, 0));
}

static void copy_process(struct capture *capture) {
    const struct capture_request *request = capture->request;
    json_t *summary = capture->files->summary;
    if (request->evidence)
        snapshot_add_evidence(&capture->snapshot, &capture->reader->header, request->chunk,
                              request->evidence);
    if (is_reachable(capture)) {
        if (!request->evidence && !request->cause.needs_life)
            rehearse_copy(capture->reader);
        /* A process can have only one tracer. */
        mapped_segment_lock(request->segment, SEGMENT_LOCK_TRACER, true);
        live_process_init(&capture->process, request->pid);
        int result = live_process_copy(&capture->process, &capture->snapshot, copy_memory, capture);
        mapped_segment_unlock(request->segment, SEGMENT_LOCK_TRACER);
        if (result < 0)
            summary_add_note(summary, "no stacks of %s threads: ptrace: %s",
                             request->evidence ? "the other" : "the", strerror(-result));
    } else if (request->evidence && takes_attachments(request)) {
        summary_add_note(
            summary,
            "no stacks of any other threads: the collector did not reach the process in time");
    }
    if (capture->snapshot.python_is_unknown)
        summary_add_note(summary, "no Python frames: this interpreter's stacks cannot be read");
    if (!capture->copied)
        copy_memory(capture);
    live_process_done(&capture->process);
}

/* True for a root that a FUSE server may be behind, as in Apptainer. It may block on that server.
 */
static bool root_may_end_with_process(int root_fd) {
    struct statfs file_system;
    struct stat theirs;
    struct stat ours;
    /* A diskless node's own root is often an overlay too. */
    return fstatfs(root_fd, &file_system) == 0 &&
           (file_system.f_type == OVERLAYFS_SUPER_MAGIC || file_system.f_type == FUSE_MAGIC) &&
           fstat(root_fd, &theirs) == 0 && stat("/", &ours) == 0 && !is_same_file(&theirs, &ours);
}

static void release(const struct capture_request *request) {
    if (request->chunk)
        mapped_segment_move_evidence(request->segment, request->chunk->offset, EVIDENCE_HELD,
                                     EVIDENCE_PENDING);
    if (request->on_copied)
        request->on_copied(request->context);
}

static bool was_caught_alive(const struct capture *capture) {
    for (size_t i = 0; i < capture->snapshot.thread_count; i++)
        if (capture->snapshot.threads[i].has_registers && capture->snapshot.module_count)
            return true;
    struct proc_stat stat;
    return is_reachable(capture) && proc_stat_read(capture->request->pid, &stat) && !stat.exiting;
}

static struct clock_anchor best_anchor(const struct capture *capture) {
    const struct segment_header *header = &capture->reader->header;
    if (evidence_of_moment(capture->request))
        return capture->request->evidence->at;
    return header->exited ? header->ended : capture->copied_at;
}

static int64_t incident_time_ns(const struct capture *capture, const struct log_totals *totals) {
    const struct death *death = capture->request->death;
    if (evidence_of_moment(capture->request) || !death || capture->reader->header.exited)
        return best_anchor(capture).realtime_ns;
    if (death->realtime_ns)
        return death->realtime_ns;
    summary_add_note(capture->files->summary,
                     "nobody saw it end; the time is that of its last record");
    return totals->records ? totals->last_realtime_ns : capture->reader->header.started.realtime_ns;
}

static void describe_event(void *context, struct history_record *record) {
    struct capture *capture = context;
    trace_totals_describe(&capture->totals, &capture->scale, record);
}

static int format_log(struct capture *capture) {
    const struct segment_header *header = &capture->reader->header;
    const struct evidence *evidence = capture->request->evidence;
    if (!capture->history)
        return -ENOMEM;
    /* A process that goes on has records from after the event. One that ends keeps them all. */
    bool goes_on = evidence && evidence->sequence;
    uint64_t from_ticks = goes_on ? evidence->cleared_before_ticks : header->cleared_before_ticks;
    uint64_t until_ticks = goes_on ? evidence->at.ticks : UINT64_MAX;
    history_limit(capture->history, from_ticks, until_ticks);

    capture->scale = clock_scale_between(header->started, best_anchor(capture));
    struct log_sources sources = {capture->history, .rewrite = describe_event, .context = capture};
    if (capture->mpi) {
        mpi_calls_format(capture->mpi, from_ticks, until_ticks);
        sources.others = capture->mpi->records;
        sources.other_count = capture->mpi->count;
    }
    capture->files->trace =
        trace_file_json(capture->trace, &capture->totals, &capture->scale, until_ticks);
    json_object_set_new(capture->files->summary, "has_trace", json_boolean(capture->files->trace));
    /* After an error marker the rank has moved on. */
    if (capture->mpi && !(evidence && evidence->kind == EVIDENCE_ERROR))
        json_object_set_new(capture->files->summary, "mpi",
                            mpi_calls_json(capture->mpi, &capture->scale));
    struct log_totals totals;
    int result = log_compress(sources, &capture->scale, &capture->files->log, &totals);
    json_object_set_new(capture->files->summary, "last_record",
                        totals.records ? json_time(totals.last_realtime_ns) : json_null());
    summary_set_records(capture->files->summary, header, totals.records,
                        history_losses(capture->history));
    json_object_set_new(capture->files->summary, "time",
                        json_time(incident_time_ns(capture, &totals)));
    return capture->request->cause.needs_records && !totals.records ? -ENODATA : result;
}

static void capture_done(struct capture *capture) {
    history_free(capture->history);
    free(capture->mpi);
    free(capture->trace);
    trace_totals_done(&capture->totals);
    snapshot_done(&capture->snapshot);
}

int capture_incident(const struct capture_request *request, struct incident_files *files) {
    const struct segment_reader *reader = &request->segment->reader;
    __attribute__((cleanup(capture_done))) struct capture capture = {
        .request = request, .reader = reader, .files = files, .process.memory_fd = -1};
    files->summary =
        summary_new(request->id, &reader->header, request->pid, &request->cause, request->evidence);
    summary_set_launch(files->summary, &reader->header, request->is_child_of_rank);
    if (request->segment->header_damaged)
        summary_add_note(files->summary,
                         "the program damaged its shared memory; this is what could be read");
    if (request->segment->over_limit)
        summary_add_note(
            files->summary,
            "its shared memory is larger than max_segment_size; the rest was not read");
    snapshot_init(&capture.snapshot, &reader->header);
    copy_process(&capture);
    if (request->cause.needs_life && !was_caught_alive(&capture))
        return -ENODATA;
    /* The process waits no longer than crash_timeout in any case. */
    bool needs_process = root_may_end_with_process(request->root_fd);
    if (!needs_process)
        release(request);
    summary_set_environment(files->summary, reader, request->environment_list);
    if (capture.snapshot.root_fd < 0)
        capture.snapshot.root_fd = dup(request->root_fd);

    struct symbolizer symbolizer;
    symbolizer_start(&symbolizer, &capture.snapshot, request->cache, request->symbolize_timeout_ms);
    symbol_cache_leave(request->cache);
    int result = format_log(&capture);
    const char *problem = NULL;
    files->stacks = symbolizer_finish(&symbolizer, &problem);
    if (needs_process)
        release(request);
    if (problem)
        summary_add_note(files->summary, "%s", problem);
    summary_set_exception(files, request);
    summary_set_gpu_error(files->summary, files->trace);
    return result;
}
