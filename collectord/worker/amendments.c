#include "collectord/worker/amendments.h"

#include <ctype.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/store/writer.h"
#include "collectord/worker/evidence_slots.h"
#include "collectord/worker/storing.h"
#include "collectord/worker/summary.h"

static void amend(struct worker *worker, uint32_t sequence, summary_change *change,
                  const void *context) {
    if (!worker->work->may_store)
        return;
    char id[INCIDENT_ID_SIZE];
    incident_id(id, worker->segment.id, sequence);
    auto_close int folder = storing_open_folder(worker);
    store_amend_summary(folder, id, change, context);
}

static void set_repeated_errors(struct summary *summary, const void *header) {
    summary_set_repeated_errors(summary, header);
}

static void set_exit_code(struct summary *summary, const void *code) {
    summary->exit_code = optional_if(true, *(const int *)code);
}

static void set_early_exit(struct summary *summary, const void *unused) {
    (void)unused;
    summary->early_exit = true;
}

static void set_failed_child(struct summary *summary, const void *id) {
    stored_text_set(&summary->failed_child, id);
}

/* Errors went on being counted after the last incident that they saved. */
static void store_final_error_counts(struct worker *worker) {
    const struct segment_header *header = &worker->segment.reader.header;
    if (has_repeated_errors(header))
        amend(worker, header->last_error_sequence, set_repeated_errors, header);
}

/* An uncaught exception was saved before the exit code was known. */
static void store_exit_code_of_exception(struct worker *worker) {
    const struct segment_header *header = &worker->segment.reader.header;
    int status = worker->work->death->wait_status;
    if (!header->exception_sequence || !(status >= 0 ? WIFEXITED(status) : header->exited))
        return;
    int code = status >= 0 ? WEXITSTATUS(status) : header->exit_code & 0xff;
    amend(worker, header->exception_sequence, set_exit_code, &code);
}

/* Such as "exit status 3" or "pid 1234". A bare number may be anything. */
static bool names_number(const char *text, const char *label, int number) {
    for (const char *at = text; (at = strcasestr(at, label)); at++) {
        const char *digits = at + strlen(label);
        digits += strspn(digits, " :=");
        if (isdigit((unsigned char)*digits) && strtol(digits, NULL, 10) == number)
            return true;
    }
    return false;
}

/* An exception has a cause of its own, unless it tells of the child, as CalledProcessError does. */
static bool exception_tells_of(const struct worker *worker, const struct failed_child *child) {
    const struct segment_reader *reader = &worker->segment.reader;
    struct found_evidence found;
    return evidence_find(reader, reader->header.exception_sequence, &found) &&
           (child->signal || names_number(found.evidence.message, "status", child->exit_code) ||
            names_number(found.evidence.message, "code", child->exit_code) ||
            names_number(found.evidence.message, "pid", child->pid));
}

/* For a failure that was saved while the process still ran. */
static void store_failed_child(struct worker *worker) {
    const struct failed_child *child = &worker->work->failed_child;
    uint32_t exception = worker->segment.reader.header.exception_sequence;
    if (*child->incident && (!exception || exception_tells_of(worker, child)))
        amend(worker, exception, set_failed_child, child->incident);
}

/* A process with a trace was saved at its exit, before any peer had missed it. */
static void store_early_exit(struct worker *worker) {
    if (worker->work->death->kind == DEATH_MISSED && !worker->outcome.saved)
        amend(worker, 0, set_early_exit, NULL);
}

void amend_after_death(struct worker *worker) {
    store_early_exit(worker);
    store_final_error_counts(worker);
    store_exit_code_of_exception(worker);
    store_failed_child(worker);
}
