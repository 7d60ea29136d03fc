/* What a Python process noted on its way out: a sys.exit(), an exception, or a handled SIGTERM. */
#include <signal.h>

#include "collectord/base/memory.h"
#include "collectord/model/frames.h"
#include "collectord/worker/source.h"
#include "shm/base/util.h"
#include "shm/format/names.h"
#include "shm/python/begun_chunk.h"

/* Every version of Python has the handled exception within these. */
#define THREAD_STATE_WORDS 64

static int64_t incident_ns(const struct capture *capture) {
    const struct segment_header *header = &capture->reader->header;
    const struct death *death = capture->work->death;
    return capture->evidence             ? capture->evidence->at.realtime_ns
           : header->exited              ? header->ended.realtime_ns
           : death && death->realtime_ns ? death->realtime_ns
                                         : clock_ns(CLOCK_REALTIME);
}

static bool is_exit(const struct capture *capture) {
    const struct summary *summary = capture->summary;
    return summary->exit_code.known && !summary->signal && !summary->mpi_abort.known;
}

static bool is_exit_by(const struct capture *capture, const struct begun_chunk *note) {
    return is_exit(capture) && capture->summary->exit_code.value == note->exit_code;
}

/* As it is during a `finally` block, however long that takes. */
static bool is_being_handled(const struct capture *capture, const struct begun_chunk *note) {
    uint64_t words[THREAD_STATE_WORDS];
    if (!note->exception_address ||
        !live_process_read(capture->process, note->thread_state_address, words, sizeof words))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (words[i] == note->exception_address)
            return true;
    return false;
}

static bool is_under_way(const struct capture *capture, const struct begun_chunk *note) {
    int64_t now_ns = incident_ns(capture);
    if (note->realtime_ns <= 0 || note->realtime_ns > now_ns)
        return false;
    bool is_recent = now_ns - note->realtime_ns < BEGUN_WINDOW_NS;
    bool can_look = capture->is_stopped && !is_exit(capture);
    switch (note->state) {
    case BEGUN_ENDING:
        return true;
    case BEGUN_LEFT:
        return is_recent || (can_look && is_being_handled(capture, note));
    case BEGUN_RAISED:
        /* The program may have caught it, and kept it. */
        return can_look ? is_being_handled(capture, note)
                        : is_recent && (!is_exit(capture) || is_exit_by(capture, note));
    default:
        return false;
    }
}

/* The innermost frame of a script, else the innermost. Turns the frames into a traceback. */
static struct site unwind_frames(struct begun_chunk *note) {
    struct site best = {0};
    bool is_script = false;
    uint32_t kind;
    struct site place;
    for (size_t at = 0, step;
         (step = site_entry_read(note->frames + at, note->frames_size - at, &kind, &place));
         at += step) {
        if (kind != PYTHON_RUNNING && kind != PYTHON_UNWOUND)
            continue;
        memcpy(note->frames + at + offsetof(struct site_entry, id), &(uint32_t){PYTHON_UNWOUND},
               sizeof kind);
        const struct stack_frame frame = {.file = place.file, .language = LANGUAGE_PYTHON};
        if (!best.file || (!is_script && frame_is_script(&frame))) {
            best = place;
            is_script = frame_is_script(&frame);
        }
    }
    return best;
}

static struct source_place *place_new(const struct site *site) {
    if (!site->file)
        return NULL;
    struct source_place *place = record_new(&source_place_record);
    place->function = stored_text(site->function);
    place->file = stored_text(site->file);
    place->line = site->line;
    return place;
}

/* By the time of the exit, the thread's own stack is only the interpreter's shutdown. */
static void show_as_stack(struct snapshot *snapshot, const struct begun_chunk *note) {
    if (!snapshot->thread_count)
        *array_push(snapshot->threads, snapshot->thread_count) =
            (struct thread_copy){.tid = note->tid, .faulting = true};
    free(snapshot->threads[0].python_frames);
    thread_copy_set_python(&snapshot->threads[0], note->frames, note->frames_size);
}

static void add_begun(struct capture *capture, struct begun_chunk *note) {
    struct summary *summary = capture->summary;
    const struct site site = unwind_frames(note);
    summary->begun = record_new(&begun_failure_record);
    summary->begun->time_ns = note->realtime_ns;
    summary->begun->exit_code = optional_if(note->exit_code >= 0, note->exit_code & 0xff);
    summary->begun->message = stored_text(note->message);
    summary->begun->place = place_new(&site);
    if (!is_exit_by(capture, note) || !site.file)
        return;
    if (*note->message)
        stored_text_set(&summary->message, note->message);
    if (!summary->place)
        summary->place = place_new(&site);
    show_as_stack(&capture->snapshot, note);
}

/* A SIGTERM that came before the failure began may be why it did. */
static void add_sigterm(struct capture *capture) {
    struct summary *summary = capture->summary;
    int64_t signal_ns = capture->reader->header.handled_sigterm_ns;
    int64_t failed_ns = summary->begun ? summary->begun->time_ns : incident_ns(capture);
    bool is_end = capture->request->is_ending || summary->begun ||
                  (capture->evidence && capture->evidence->kind == EVIDENCE_PYTHON_EXCEPTION);
    if (!is_end || summary->earlier_signal || summary->signal == SIGTERM ||
        signal_is_crash(summary->signal) || signal_ns <= 0 || signal_ns > failed_ns ||
        failed_ns - signal_ns > SHUTDOWN_WINDOW_NS)
        return;
    summary->earlier_signal = record_new(&earlier_signal_record);
    summary->earlier_signal->signal = SIGTERM;
    summary->earlier_signal->time_ns = signal_ns;
}

static void copy(struct capture *capture, void *state) {
    (void)state;
    struct chunk_view chunk;
    if (capture->summary->reason == REASON_ERROR || cause_is_clean_exit(&capture->request->cause))
        return;
    if (segment_reader_find(capture->reader, CHUNK_BEGUN, sizeof(struct begun_chunk), &chunk)) {
        auto_free struct begun_chunk *note = xmemdup(chunk.data, sizeof *note, sizeof *note);
        note->message[sizeof note->message - 1] = '\0';
        note->frames_size = (uint32_t)min_size(note->frames_size, sizeof note->frames);
        if (is_under_way(capture, note))
            add_begun(capture, note);
    }
    add_sigterm(capture);
}

const struct source begun_source = {.copy = copy};
