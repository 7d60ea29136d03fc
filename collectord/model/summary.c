#include "collectord/model/summary.h"

#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/model/reason.h"
#include "shm/format/names.h"

void summary_free(struct summary *summary) {
    record_free(&summary_record, summary);
}

static enum end_kind end_of(const struct summary *summary) {
    enum reason reason = summary->reason;
    if (!reason_traits(reason)->is_end && reason != REASON_PEER)
        return END_WENT_ON;
    if (summary->mpi_abort.known)
        return END_MPI_ABORT;
    if (reason == REASON_EXIT && optional_or(summary->exit_code, -1) == 0 && !summary->early_exit)
        return END_CLEAN_EXIT;
    if (summary->signal)
        return END_SIGNAL;
    if (reason == REASON_CRASH)
        return END_EXCEPTION;
    if (summary->exit_code.known)
        return END_EXIT;
    return reason == REASON_PEER ? END_WENT_ON : END_UNKNOWN;
}

void summary_set_end(struct summary *summary) {
    summary->end = end_of(summary);
}

const char *const library_names[LIBRARY_COUNT] = {
    [LIBRARY_MPI] = "mpi", [LIBRARY_TORCH] = "torch", [LIBRARY_NCCL] = "nccl"};

static int urgency(const struct library_call *call) {
    enum call_state state = library_call_state(call);
    return state >= CALL_POLLED ? 2 : state == CALL_RUNNING || state == CALL_FAILED;
}

const struct library_call *summary_call(const struct summary *summary, enum job_library *library) {
    const struct library_call *best = NULL;
    for (enum job_library i = 0; i < LIBRARY_COUNT; i++) {
        const struct library_call *call =
            summary->libraries[i] ? summary->libraries[i]->call : NULL;
        if (call && (!best || (COMPARE(urgency(call), urgency(best))
                                   ?: COMPARE(call->time_ns, best->time_ns)) > 0)) {
            best = call;
            *library = i;
        }
    }
    return best;
}

void summary_note(struct summary *summary, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    auto_free char *note = string_vprintf(format, arguments);
    va_end(arguments);
    *array_push(summary->notes, summary->note_count) = stored_text(note);
}

void summary_add_finding(struct summary *summary, enum finding_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    auto_free char *text = string_vprintf(format, arguments);
    va_end(arguments);
    *array_push(summary->findings, summary->finding_count) =
        (struct incident_finding){NULL, kind, stored_text(text)};
}

bool summary_lists_file(const struct summary *summary, const char *name) {
    for (size_t i = 0; i < summary->file_count; i++)
        if (strcmp(summary->files[i], name) == 0)
            return true;
    return false;
}

const char *summary_first_file_in(const struct summary *summary, const char *folder) {
    for (size_t i = 0; i < summary->file_count; i++)
        if (starts_with(summary->files[i], folder) && summary->files[i][strlen(folder)] == '/')
            return summary->files[i];
    return NULL;
}

bool summary_file_opens_folder(const struct summary *summary, const char *name) {
    auto_free char *folder = xstrndup(name, strcspn(name, "/"));
    return strcmp(summary_first_file_in(summary, folder) ?: "", name) == 0;
}

bool file_name_is_valid(const char *name) {
    size_t length = strcspn(name, "/");
    auto_free char *first = xstrndup(name, length);
    return attachment_name_is_valid(first) && strcmp(first, SUMMARY_FILE) != 0 &&
           strcmp(first, KEEP_FILE) != 0 &&
           (!name[length] || attachment_name_is_valid(name + length + 1));
}

const char *named_text_find(const struct named_text *list, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(list[i].name, name) == 0)
            return list[i].value;
    return NULL;
}

void named_text_set(struct named_text **list, size_t *count, const char *name, const char *value) {
    const char *escaped = stored_text(name);
    struct named_text *item = NULL;
    for (size_t i = 0; !item && i < *count; i++)
        item = strcmp((*list)[i].name, escaped) == 0 ? &(*list)[i] : NULL;
    if (!item)
        item = array_push(*list, *count);
    stored_text_free(item->name);
    item->name = escaped;
    stored_text_set(&item->value, value);
}

const char *signal_text(int signal, char out[SIGNAL_TEXT_SIZE]) {
    struct text name = text_over(out, SIGNAL_TEXT_SIZE);
    if (signal > 0)
        text_append_signal(&name, signal);
    return out;
}
