#include "collectord/worker/saving.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "collectord/store/folders.h"
#include "collectord/worker/activity.h"
#include "collectord/worker/capture.h"
#include "collectord/worker/sources/backtrace_chunk.h"
#include "collectord/worker/spool.h"
#include "collectord/worker/summary.h"

struct found_evidence {
    struct chunk_view chunk;
    struct evidence evidence;
};

/* Returns a descriptor or a negative errno. It may block for as long as the store does. */
static int open_folder(struct worker *worker) {
    if (worker->folder_maker > 0)
        waitpid(worker->folder_maker, NULL, 0);
    worker->folder_maker = 0;
    return store_open_own_folder(worker->work->config->dir);
}

static int ask_for_room(const struct worker *worker, struct incident_info info) {
    const struct room_request request = {info, store_free_bytes(worker->work->config->dir)};
    int verdict;
    if (!packet_send(worker->work->channel,
                     &(struct packet){PACKET_ROOM_REQUEST, .request = request}) ||
        recv(worker->work->channel, &verdict, sizeof verdict, 0) != sizeof verdict)
        return -EPIPE;
    return verdict;
}

/* Spares the work of symbolizing for a store that is sure to fail again. */
static int try_store(struct worker *worker) {
    auto_close int folder = open_folder(worker);
    if (folder < 0)
        return folder;
    return faccessat(folder, ".", W_OK, 0) < 0 ? -errno
                                               : ask_for_room(worker, (struct incident_info){0});
}

static int write_incident(struct worker *worker, const char *id,
                          const struct incident_files *files) {
    auto_close int folder = open_folder(worker);
    if (folder < 0 || store_has(folder, id))
        return folder < 0 ? folder : 0;
    int result = ask_for_room(worker, incident_info_of_files(id, files));
    if (result == ROOM_REFUSED) {
        worker->outcome.discard = DISCARD_NO_ROOM;
        return 0;
    }
    if (result == 0)
        result = store_write(folder, id, files);
    worker->outcome.saved = result == 0;
    notice_init(&worker->outcome.notice, files);
    return result;
}

static void report_copied(void *worker) {
    packet_send(((struct worker *)worker)->work->channel, &(struct packet){.type = PACKET_COPIED});
}

static int store(struct worker *worker, struct capture_request *request, bool is_ending) {
    const struct work *work = worker->work;
    request->segment = &worker->segment;
    request->pid = work->pid;
    request->root_fd = work->view->root_fd;
    request->death = work->death;
    request->environment_list = work->config->environment;
    request->symbolize_timeout_ms = work->config->symbolize_timeout_ms;
    request->is_child_of_rank = work->is_child_of_rank;
    request->cache = &worker->work->cache;
    request->on_copied = report_copied;
    request->context = worker;

    /* The store comes last, so that a process never waits on it. */
    bool is_held = request->evidence && request->evidence->state == EVIDENCE_HELD && !work->death;
    int result = work->store_has_failed && !is_held ? try_store(worker) : 0;
    struct incident_files files = {0};
    if (result == 0)
        result = capture_incident(request, &files);
    if (result == 0) {
        json_object_set_new(files.summary, "gpu_faults",
                            gpu_fault_list_json(work->gpu_faults, files.summary));
        json_object_set_new(files.summary, "failed_child",
                            json_text(is_ending ? work->failed_child.incident : NULL));
        off_t spooled = is_held || work->dump ? spool_add(work->spool_fd, request->id, &files) : -1;
        if ((result = write_incident(worker, request->id, &files)) == 0)
            spool_remove(work->spool_fd, spooled);
    }
    worker->stacks = json_incref(files.stacks);
    incident_files_done(&files);
    return result == -ENODATA ? 0 : result;
}

/* The incident that was saved when the other rank failed holds every record. */
static bool is_saved_as_peer(const struct worker *worker) {
    uint64_t until_ticks = worker->segment.reader.header.peer_note.stored_until_ticks;
    return until_ticks && activity_newest_ticks(&worker->segment.reader) <= until_ticks;
}

static bool save(struct worker *worker, struct capture_request request, bool is_ending) {
    const struct work *work = worker->work;
    if (work->follows_failure && is_ending && cause_is_clearing_up(&request.cause)) {
        request.cause.reason = REASON_PEER;
        if (work->death && is_saved_as_peer(worker))
            return true;
    }
    if (!(work->config->saved_reasons >> request.cause.reason & 1))
        worker->outcome.discard = DISCARD_REASON;
    else if (is_ending && !cause_is_clean_exit(&request.cause) ? work->saves_endings
                                                               : work->saves_others)
        worker->outcome.error = store(worker, &request, is_ending);
    else
        worker->outcome.discard = DISCARD_AS_TOLD;
    if (worker->outcome.discard)
        mapped_segment_count_dropped(&worker->segment);
    return worker->outcome.error == 0;
}

static bool is_unsaved(const struct evidence *evidence) {
    return evidence->state == EVIDENCE_HELD || evidence->state == EVIDENCE_PENDING;
}

/* A thread that waits comes first, then the oldest. The end of the process counts as the newest. */
static uint64_t urgency_rank(const struct evidence *evidence) {
    return (uint64_t)(evidence->state != EVIDENCE_HELD) << 32 | (uint32_t)(evidence->sequence - 1);
}

/* Sets outcome.more if there is other evidence besides. */
static bool claim_evidence(struct worker *worker, struct found_evidence *best) {
    bool found = false;
    struct found_evidence each = {0};
    while (segment_reader_next(&worker->segment.reader, &each.chunk)) {
        if (each.chunk.kind != CHUNK_EVIDENCE ||
            !mapped_segment_lock(&worker->segment, each.chunk.offset, false))
            continue;
        evidence_read(&each.chunk, &each.evidence);
        size_t unclaimed = each.chunk.offset;
        if (is_unsaved(&each.evidence)) {
            worker->outcome.more = found;
            if (!found || urgency_rank(&each.evidence) < urgency_rank(&best->evidence)) {
                unclaimed = found ? best->chunk.offset : 0;
                *best = each;
            }
            found = true;
        }
        if (unclaimed)
            mapped_segment_unlock(&worker->segment, unclaimed);
    }
    return found;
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
    bool done = save(worker,
                     (struct capture_request){.id = id,
                                              .cause = cause_of_evidence(&found->evidence),
                                              .chunk = &found->chunk,
                                              .evidence = &found->evidence},
                     is_ending);
    backtrace_answer(&worker->segment, found->evidence.sequence, worker->stacks,
                     why_unsaved(&worker->outcome));
    mapped_segment_move_evidence(&worker->segment, found->chunk.offset, EVIDENCE_HELD,
                                 EVIDENCE_PENDING);
    if (done)
        mapped_segment_move_evidence(&worker->segment, found->chunk.offset, EVIDENCE_PENDING,
                                     is_ending ? EVIDENCE_SAVED : EVIDENCE_FREE);
}

/* Sets it to the slot for the end of the process, which is the first. */
static bool find_final_evidence(const struct worker *worker, struct found_evidence *final) {
    final->chunk = (struct chunk_view){0};
    while (segment_reader_next(&worker->segment.reader, &final->chunk))
        if (final->chunk.kind == CHUNK_EVIDENCE) {
            evidence_read(&final->chunk, &final->evidence);
            return final->evidence.sequence == 0;
        }
    return false;
}

static bool save_death(struct worker *worker) {
    struct found_evidence final;
    enum evidence_state state =
        find_final_evidence(worker, &final) ? final.evidence.state : EVIDENCE_FREE;
    struct cause cause = cause_of_death(worker->work->death, &worker->segment.reader.header,
                                        state == EVIDENCE_PROVISIONAL ? &final.evidence : NULL);
    if (state == EVIDENCE_SAVED || cause.reason == REASON_NONE)
        return true;
    char id[INCIDENT_ID_SIZE];
    incident_id(id, worker->segment.id, 0);
    return save(worker,
                (struct capture_request){.id = id,
                                         .cause = cause,
                                         .chunk = cause.uses_evidence ? &final.chunk : NULL,
                                         .evidence = cause.uses_evidence ? &final.evidence : NULL},
                true);
}

static void amend(struct worker *worker, uint32_t sequence, const char *key, json_t *value) {
    if (!worker->work->may_store)
        return;
    char id[INCIDENT_ID_SIZE];
    incident_id(id, worker->segment.id, sequence);
    auto_close int folder = open_folder(worker);
    store_amend(folder, id, key, value);
}

/* Errors went on being counted after the last incident that they saved. */
static void store_final_error_counts(struct worker *worker) {
    const struct segment_header *header = &worker->segment.reader.header;
    json_auto_t *repeated = summary_repeated_errors(header);
    if (json_array_size(repeated))
        amend(worker, header->last_error_sequence, "repeated_errors", repeated);
}

/* An uncaught exception was saved before the exit code was known. */
static void store_exit_code_of_exception(struct worker *worker) {
    const struct segment_header *header = &worker->segment.reader.header;
    int status = worker->work->death->wait_status;
    if (!header->exception_sequence || !(status >= 0 ? WIFEXITED(status) : header->exited))
        return;
    json_auto_t *code = json_integer(status >= 0 ? WEXITSTATUS(status) : header->exit_code & 0xff);
    amend(worker, header->exception_sequence, "exit_code", code);
}

static bool names_number(const char *text, int number) {
    for (char *end; *(text += strcspn(text, "0123456789")); text = end)
        if (strtol(text, &end, 10) == number)
            return true;
    return false;
}

/* An exception has a cause of its own, unless it tells of the child, as CalledProcessError does. */
static bool exception_tells_of(const struct worker *worker, const struct failed_child *child) {
    struct found_evidence each = {0};
    while (segment_reader_next(&worker->segment.reader, &each.chunk)) {
        if (each.chunk.kind != CHUNK_EVIDENCE)
            continue;
        evidence_read(&each.chunk, &each.evidence);
        if (each.evidence.sequence == worker->segment.reader.header.exception_sequence)
            return child->signal || names_number(each.evidence.message, child->exit_code) ||
                   names_number(each.evidence.message, child->pid);
    }
    return false;
}

/* For a failure that was saved while the process still ran. */
static void store_failed_child(struct worker *worker) {
    const struct failed_child *child = &worker->work->failed_child;
    uint32_t exception = worker->segment.reader.header.exception_sequence;
    json_auto_t *id = json_text(child->incident);
    if (*child->incident && (!exception || exception_tells_of(worker, child)))
        amend(worker, exception, "failed_child", id);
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

static void save_dump(struct worker *worker, const struct dump_order *order) {
    struct peer_note *note = &((struct segment_header *)worker->segment.base)->peer_note;
    bool is_peer = order->reason == REASON_PEER;
    uint64_t ticks = clock_ticks(worker->segment.reader.header.clock);
    if (is_peer && worker->work->follows_failure)
        store_relaxed(&note->monotonic_ns, clock_ns(CLOCK_MONOTONIC));
    save(worker,
         (struct capture_request){.id = order->id,
                                  .cause = {.reason = order->reason,
                                            .exit_code = -1,
                                            .needs_life = is_peer,
                                            .message = order->message}},
         false);
    if (is_peer && worker->outcome.saved)
        store_relaxed(&note->stored_until_ticks, ticks);
}

/* False if there is none. */
static bool save_spooled(struct worker *worker) {
    const struct work *work = worker->work;
    char id[INCIDENT_ID_SIZE];
    __attribute__((cleanup(incident_files_done))) struct incident_files files = {0};
    off_t place = spool_take(work->spool_fd, id, &files);
    if (place < 0)
        return false;
    if (work->may_store)
        worker->outcome.error = write_incident(worker, id, &files);
    else
        worker->outcome.discard = DISCARD_AS_TOLD;
    if (!worker->outcome.error)
        spool_remove(work->spool_fd, place);
    worker->outcome.more = true;
    return true;
}

static void save_what_is_due(struct worker *worker) {
    const struct work *work = worker->work;
    struct found_evidence found;
    bool has_evidence = claim_evidence(worker, &found);
    bool is_held = has_evidence && found.evidence.state == EVIDENCE_HELD && !work->death;
    /* A spooled incident comes before its evidence, which lacks the other threads. */
    if (!is_held && save_spooled(worker))
        return;
    if (has_evidence) {
        save_evidence(worker, &found);
        worker->outcome.more |= work->death != NULL;
    } else if (work->death && save_death(worker)) {
        store_final_error_counts(worker);
        store_exit_code_of_exception(worker);
        store_failed_child(worker);
        remove_segment(work);
    }
}

void worker_do_work(struct worker *worker) {
    const struct work *work = worker->work;
    if (work->only_probes)
        worker->outcome.active_ns = activity_newest_ns(&worker->segment.reader);
    else if (work->dump)
        save_dump(worker, work->dump);
    else
        save_what_is_due(worker);
}
