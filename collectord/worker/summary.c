#include "collectord/worker/summary.h"

#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/worker/capture.h"
#include "config/command.h"
#include "shm/format/names.h"

#define SHELL_SPECIALS " \t\n'\"\\$`!*?[]{}()<>|&;#~"

/* Quoted so that it can be pasted into a shell. */
static const char *command_text(const struct segment_header *header) {
    char buffer[5 * sizeof header->command];
    struct text command = text_over(buffer, sizeof buffer);
    size_t size = sizeof header->command;
    while (size > 0 && !header->command[size - 1])
        size--;
    for (const char *word = header->command; word < header->command + size;
         word += strlen(word) + 1) {
        text_append(&command, command.length ? " " : "");
        if (!*word || strpbrk(word, SHELL_SPECIALS))
            text_append_quoted(&command, word);
        else
            text_append(&command, word);
    }
    if (size == sizeof header->command - 1)
        text_append(&command, "...");
    return stored_text(command.data);
}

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

static struct job_launch *launch_of(const struct segment_header *header, bool is_child) {
    const struct launch *shared = &header->launch;
    if (!shared->key)
        return NULL;
    struct job_launch *launch = record_new(&job_launch_record);
    launch->key = shared->key;
    launch->launcher = stored_text(shared->launcher);
    launch->allocation = stored_text(shared->allocation);
    launch->step = stored_text(shared->step);
    launch->restart = shared->restart;
    launch->size = shared->size > 0 ? shared->size : 0;
    launch->local_rank = optional_if(shared->local_rank >= 0, shared->local_rank);
    launch->child = is_child;
    launch->joined = header->flags & SEGMENT_FLAG_JOINED_TORCH ? LIBRARY_TORCH
                     : header->flags & SEGMENT_FLAG_JOINED_MPI ? LIBRARY_MPI
                                                               : LIBRARY_NONE;
    launch->left = header->flags & SEGMENT_FLAG_LEFT;
    return launch;
}

static enum role role_of(uint32_t flags) {
    return !(flags & SEGMENT_FLAG_HELPER)                        ? ROLE_MAIN
           : flags & (SEGMENT_FLAG_FORKED | SEGMENT_FLAG_WORKER) ? ROLE_WORKER
                                                                 : ROLE_HELPER;
}

struct summary *summary_of_process(const struct segment_header *header, pid_t pid, bool is_child) {
    struct summary *summary = record_new(&summary_record);
    summary->format = INCIDENT_FORMAT;
    pid = pid ? pid : header->pid;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    summary->pid = pid > 0 ? pid : 0;
    summary->inner_pid = header->pid > 0 && header->pid != pid ? header->pid : 0;
    summary->uid = geteuid();
    summary->host = stored_text(host);
    summary->command = command_text(header);
    summary->executable = stored_text(header->executable);
    summary->directory = stored_text(header->directory);
    summary->started_ns = header->started.realtime_ns;
    summary->role = role_of(header->flags);
    summary->job = stored_text(header->job);
    summary->rank = optional_if(header->rank >= 0, header->rank);
    summary->run = stored_text(header->run);
    summary->launch = launch_of(header, is_child);
    return summary;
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
