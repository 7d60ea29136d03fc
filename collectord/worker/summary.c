#include "collectord/worker/summary.h"

#include <signal.h>

#include "collectord/base/memory.h"
#include "collectord/model/process_summary.h"
#include "collectord/worker/capture.h"
#include "shm/format/names.h"

static struct signal_fault *fault_of(const struct evidence *evidence) {
    if (!evidence->signal)
        return NULL;
    struct signal_fault *fault = record_new(&signal_fault_record);
    const char *meaning = NULL;
    fault->code = stored_text(signal_code_name(evidence->signal, evidence->signal_code, &meaning));
    fault->meaning = stored_text(meaning);
    if (evidence->signal_code > 0 && evidence->signal_code != SI_KERNEL)
        fault->address = (struct optional_address){true, evidence->fault_address};
    fault->sender_pid = evidence->sender_pid > 0 ? evidence->sender_pid : 0;
    fault->from_ancestor = evidence->from_ancestor;
    fault->stack_overflow = evidence_shows_overflow(evidence);
    return fault;
}

static struct source_place *place_of(const struct evidence *evidence) {
    if (!evidence->file[0] && !evidence->function[0])
        return NULL;
    struct source_place *place = record_new(&source_place_record);
    place->function = stored_text(evidence->function);
    place->file = stored_text(evidence->file);
    place->line = evidence->line;
    return place;
}

static void set_cause(struct summary *summary, const struct cause *cause,
                      const struct evidence *evidence) {
    summary->reason = cause->reason;
    summary->signal = cause->signal > 0 ? cause->signal : 0;
    summary->exit_code = optional_if(cause->exit_code >= 0, cause->exit_code);
    summary->mpi_abort = optional_if(evidence->kind == EVIDENCE_MPI_ABORT, evidence->abort_code);
    summary->inferred = cause->inferred;
    summary->stopped = cause->is_stopped;
    summary->early_exit = cause->is_early_exit && cause->reason == REASON_EXIT;
    summary->tid = evidence->tid > 0 ? evidence->tid : 0;
    summary->message = stored_text(cause->message ? cause->message : evidence->message);
    summary->place = place_of(evidence);
    summary->fault = fault_of(evidence);
    if (cause->evidence_is_earlier) {
        summary->earlier_signal = record_new(&earlier_signal_record);
        summary->earlier_signal->signal = evidence->signal;
        summary->earlier_signal->time_ns = evidence->at.realtime_ns;
    }
    if (cause->note)
        summary_note(summary, "%s", cause->note);
    summary_set_end(summary);
}

struct summary *summary_new(const struct work *work, const struct capture_request *request) {
    static const struct evidence none;
    const struct mapped_segment *segment = request->segment;
    struct summary *summary =
        summary_of_process(&segment->reader.header, work->pid, work->is_child_of_rank);
    summary->id = stored_text(request->id);
    summary->failed_child = stored_text(request->is_ending ? work->failed_child.incident : NULL);
    set_cause(summary, &request->cause, request->evidence ? request->evidence : &none);
    summary_set_repeated_errors(summary, &segment->reader.header);
    if (segment->header_damaged)
        summary_note(summary, "the program damaged its shared memory; this is what could be read");
    if (segment->over_limit)
        summary_note(summary,
                     "its shared memory is larger than max_segment_size; the rest was not read");
    return summary;
}

bool has_repeated_errors(const struct segment_header *header) {
    for (size_t i = 0; i < ERROR_SITE_COUNT; i++)
        if (header->error_sites[i].count > header->error_sites[i].saved)
            return true;
    return false;
}

void summary_set_repeated_errors(struct summary *summary, const struct segment_header *header) {
    while (summary->repeated_error_count)
        record_done(&repeated_error_record,
                    &summary->repeated_errors[--summary->repeated_error_count]);
    for (const struct error_site *site = header->error_sites;
         site < header->error_sites + ERROR_SITE_COUNT; site++)
        if (site->count > site->saved)
            *array_push(summary->repeated_errors, summary->repeated_error_count) =
                (struct repeated_error){.file = stored_text(site->file),
                                        .line = site->line,
                                        .count = site->count,
                                        .saved = site->saved};
}
