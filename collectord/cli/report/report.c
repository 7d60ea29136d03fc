#include "collectord/cli/report/report.h"

#include "collectord/base/memory.h"
#include "collectord/cli/records/last_records.h"
#include "collectord/cli/report/report_cause.h"
#include "collectord/cli/report/report_faults.h"
#include "collectord/cli/report/report_gpu.h"
#include "collectord/cli/report/report_stack.h"
#include "collectord/cli/stores.h"
#include "collectord/model/call_text.h"
#include "collectord/model/frames.h"
#include "collectord/model/trace_text.h"
#include "shm/job/job_output.h"

#define RECORDS_MAX 12
#define RECORDS_MIN 4
#define ROOMY_HEIGHT 40
/* Headings, remarks, the hint, a wrapped line and the shell's prompt. */
#define LINES_AROUND_RECORDS 6
/* For a short stack and the fewest records. */
#define BRIEF_STACK_ROOM 12
#define AWAIT_LINES 8
#define LAUNCH_LINES 8
#define LAUNCH_LINES_IF_SHORT 3
#define WIDTH_WITHOUT_TERMINAL 200
#define WIDTH_MIN 60

static void put_line(struct screen *screen, enum style style, const char *text) {
    screen_put(screen, style, text);
    screen_end_line(screen);
}

static void put_kept(struct screen *screen, const struct kept_record *kept,
                     uint64_t *next_position) {
    if (*next_position && kept->position > *next_position) {
        screen_printf(screen, STYLE_FAINT, "  ... %lu of other threads",
                      kept->position - *next_position);
        screen_end_line(screen);
    }
    *next_position = kept->position + 1;
    screen_put(screen, STYLE_PLAIN, "  ");
    screen_put_record(screen, &kept->record);
}

static void put_last_records(struct screen *screen, const struct last_records *everyone,
                             const struct last_records *faulting) {
    /* The faulting thread's records that are older than what is shown of everyone's. */
    size_t skipped = 0;
    size_t older = 0;
    while (older < faulting->slot_count && last_records_get(faulting, older)->position <
                                               last_records_get(everyone, skipped)->position) {
        older++;
        skipped++;
    }
    uint64_t next_position = 0;
    for (size_t i = 0; i < older; i++)
        put_kept(screen, last_records_get(faulting, i), &next_position);
    for (size_t i = skipped; i < everyone->slot_count; i++)
        put_kept(screen, last_records_get(everyone, i), &next_position);
}

/* Calls and trace events would crowd out the program's own records. */
static bool is_shown_elsewhere(const struct log_record *record) {
    return record_trace_type(record) || record_is_call(record);
}

/* What a script sent to a file or a pipe may be data, which must not reach the job's log. */
static bool is_redirected_stdout(const struct log_record *record) {
    return strcmp(record->fields[LOG_COMPONENT], "stdout") == 0 &&
           strstr(record->fields[LOG_FUNCTION], REDIRECTED_MARK);
}

/* Returns NULL, or what is wrong with the log; the caller frees it. */
static char *put_records(struct screen *screen, const struct incident *incident,
                         const struct report_options *options, size_t shown) {
    struct last_records everyone = {.limit = shown};
    /* Half of the records are the failing thread's, so that busier threads cannot crowd it out. */
    struct last_records faulting = {.limit = shown / 2};
    const struct summary *summary = incident->summary;
    const char *time = incident->time;
    int64_t tid = summary->tid;
    uint64_t count = 0;
    uint64_t later = 0;
    uint64_t by_handler = 0;
    uint64_t redirected = 0;
    bool has_faulted = summary->fault && summary->fault->address.known && !summary->earlier_signal;
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    for (struct log_record record; log_reader_next(reader, &record);) {
        if (is_shown_elsewhere(&record))
            continue;
        if (options->is_for_job_log && is_redirected_stdout(&record)) {
            redirected++;
            continue;
        }
        bool is_faulting = strtoll(record.fields[LOG_TID], NULL, 10) == tid;
        /* Other threads ran on until they were stopped. */
        if (tid && !is_faulting && strcmp(record.fields[LOG_TIME], time) > 0) {
            later++;
            continue;
        }
        /* A signal handler's backtrace would bury what the thread was doing. */
        if (is_faulting && has_faulted && strcmp(record.fields[LOG_TIME], time) > 0) {
            by_handler++;
            continue;
        }
        last_records_add(&everyone, &record, count);
        if (is_faulting)
            last_records_add(&faulting, &record, count);
        count++;
    }
    char *problem = log_reader_close(reader);

    screen_begin_section(screen);
    screen_put(screen, STYLE_STRONG,
               count     ? "Last records"
               : problem ? "No readable records"
                         : "No records");
    if (count)
        screen_printf(screen, STYLE_PLAIN, ", %zu of %lu", everyone.slot_count, count);
    if (redirected)
        screen_printf(screen, STYLE_PLAIN, "; `afterlog log` has %lu more of its redirected stdout",
                      redirected);
    if (by_handler)
        screen_printf(screen, STYLE_PLAIN, "; a signal handler logged %lu more", by_handler);
    if (later)
        screen_printf(screen, STYLE_PLAIN, "; other threads logged %lu more afterwards", later);
    screen_end_line(screen);
    put_last_records(screen, &everyone, &faulting);
    last_records_done(&everyone);
    last_records_done(&faulting);
    return problem;
}

static void put_environment(struct screen *screen, const struct summary *summary) {
    if (!summary->environment_count)
        return;
    screen_begin_section(screen);
    put_line(screen, STYLE_STRONG, "Environment");
    for (size_t i = 0; i < summary->environment_count; i++) {
        screen_printf(screen, STYLE_FAINT, "  %s=", summary->environment[i].name);
        put_line(screen, STYLE_PLAIN, summary->environment[i].value);
    }
}

static void put_loss(struct screen *screen, uint64_t count, const char *what) {
    if (count)
        screen_printf(screen, STYLE_PLAIN, "%s%lu %s", screen->column ? ", " : "Lost: ", count,
                      what);
}

static void put_losses(struct screen *screen, const struct loss_counts *losses) {
    put_loss(screen, losses->overwritten, "older records overwritten");
    put_loss(screen, losses->dropped, "records dropped for lack of shared memory");
    put_loss(screen, losses->incomplete, "still being written");
    put_loss(screen, losses->damaged, "damaged places");
    put_loss(screen, losses->incidents, "other incidents not saved");
    if (screen->column)
        screen_end_line(screen);
}

static void put_attachment(struct screen *screen, const struct incident *incident,
                           const struct attachment_entry *entry) {
    if (*entry->problem)
        screen_printf(screen, STYLE_WARNING, "Not attached: %s: %s", entry->name, entry->problem);
    else if (incident->packed)
        screen_printf(screen, STYLE_PLAIN,
                      "Attached: %s/" ATTACHMENTS_FOLDER "/%s in %s (%ld bytes)",
                      incident->path + strlen(incident->packed->archive) + 1, entry->name,
                      incident->packed->archive, entry->size.value);
    else
        screen_printf(screen, STYLE_PLAIN, "Attached: %s/" ATTACHMENTS_FOLDER "/%s (%ld bytes)",
                      incident->path, entry->name, entry->size.value);
    screen_end_line(screen);
}

static void put_remarks(struct screen *screen, const struct incident *incident) {
    const struct summary *summary = incident->summary;
    if (*summary->failed_child) {
        screen_printf(screen, STYLE_WARNING, "Its child failed first: see incident %s",
                      summary->failed_child);
        screen_end_line(screen);
    }
    if (*summary->core) {
        screen_printf(screen, STYLE_PLAIN, "Core file: %s", summary->core);
        screen_end_line(screen);
    }
    put_losses(screen, &summary->losses);
    for (size_t i = 0; i < summary->repeated_error_count; i++) {
        const struct repeated_error *error = &summary->repeated_errors[i];
        const char *file = path_base(error->file);
        screen_printf(screen, STYLE_PLAIN, "Repeated: %lu errors at %s:%ld, %lu of them saved",
                      error->count, *file ? file : "other places", error->line, error->saved);
        screen_end_line(screen);
    }
    for (size_t i = 0; i < summary->attachment_count; i++)
        put_attachment(screen, incident, &summary->attachments[i]);
    if (summary->redacted) {
        screen_printf(screen, STYLE_PLAIN, "Exported with secrets masked: %lu in all its files",
                      summary->redacted);
        screen_end_line(screen);
    }
    for (size_t i = 0; i < summary->note_count; i++) {
        screen_put(screen, STYLE_WARNING, "Note: ");
        put_line(screen, STYLE_PLAIN, summary->notes[i]);
    }
}

static void put_hint(struct screen *screen, const struct incident *incident,
                     const struct report_options *options) {
    screen_printf(
        screen, STYLE_FAINT, "More: %s%s`afterlog log` and `afterlog show --all`, with %s",
        *incident->summary->job && incident->summary->rank.known ? "`afterlog job`, " : "",
        incident->summary->has_trace ? "`afterlog trace`, " : "", incident->id);
    if (options->store)
        screen_printf(screen, STYLE_FAINT, " --dir %s", options->store);
    screen_end_line(screen);
}

static size_t records_that_fit(const struct screen *screen, size_t height, size_t lines_below) {
    size_t used = screen->lines + LINES_AROUND_RECORDS + lines_below;
    if (height && height < used + RECORDS_MIN)
        return RECORDS_MIN;
    return height ? min_size(height - used, RECORDS_MAX) : RECORDS_MAX;
}

struct screen report_screen(FILE *out) {
    struct screen screen = screen_on(out);
    struct winsize terminal = screen_terminal_size(&screen);
    size_t width = terminal.ws_col;
    screen.compact = terminal.ws_row && terminal.ws_row < ROOMY_HEIGHT;
    screen.width_max = !width ? WIDTH_WITHOUT_TERMINAL : width < WIDTH_MIN ? WIDTH_MIN : width;
    return screen;
}

/* Then the stack holds only the C library's way out. */
static bool has_returned_from_main(const struct stack_thread *thread) {
    for (size_t i = 0; !thread_own_frame(thread) && i + 1 < thread->frame_count; i++)
        if (strcmp(thread->frames[i]->function, "exit") == 0)
            return strcmp(thread->frames[i]->module, thread->frames[i + 1]->module) == 0;
    return false;
}

/* The cause, the driver's faults and the source line. `thread` may be NULL. */
static void put_head(struct screen *screen, const struct summary *summary,
                     const struct stack_thread *thread, bool is_in_verdict) {
    report_cause(screen, summary, thread_own_frame(thread), is_in_verdict);
    report_faults(screen, summary);
    report_source(screen, summary, thread_own_frame(thread));
}

struct stacks *report_read_thread(const struct incident *incident, char **problem) {
    const struct summary *summary = incident->summary;
    const struct library_call *call =
        summary->tid ? NULL : summary_call(summary, &(enum job_library){0});
    return incident_read_thread(incident, call && !call->returned ? call->tid : 0, problem);
}

void report_briefly(struct screen *screen, const struct incident *incident,
                    const struct report_options *options, size_t records_max, size_t lines_below) {
    auto_free char *problem = NULL;
    auto_stacks struct stacks *stacks = report_read_thread(incident, &problem);
    const struct stack_thread *thread = stacks ? stacks->threads : NULL;
    put_head(screen, incident->summary, thread, true);
    auto_free char *trace_problem = NULL;
    auto_trace struct trace *trace = incident_read_trace(incident, &trace_problem);
    report_gpu(screen, trace, screen->compact ? LAUNCH_LINES_IF_SHORT : LAUNCH_LINES / 2);
    size_t height = screen_terminal_size(screen).ws_row;
    if (thread && !has_returned_from_main(thread) &&
        !(screen->compact && screen->lines + lines_below + BRIEF_STACK_ROOM > height))
        report_stack(screen, thread, &(struct report_options){.is_brief = true});
    report_awaits(screen, incident->summary, AWAIT_LINES / 2);
    auto_free char *log_problem =
        put_records(screen, incident, options,
                    min_size(records_max, records_that_fit(screen, height, lines_below)));
    if (log_problem || trace_problem)
        complain_of_damage(incident, log_problem ? log_problem : trace_problem);
}

bool report_print(FILE *out, const struct incident *incident,
                  const struct report_options *options) {
    struct screen screen = options->all ? screen_on(out) : report_screen(out);
    auto_free char *stacks_problem = NULL;
    auto_stacks struct stacks *stacks = incident_read_stacks(incident, &stacks_problem);
    /* The collector puts the faulting thread first, and else the main one. */
    const struct stack_thread *focus = stacks && stacks->thread_count ? stacks->threads : NULL;
    put_head(&screen, incident->summary, focus, false);
    if (options->all) {
        report_gpu_health(&screen, incident->summary);
        put_environment(&screen, incident->summary);
    }
    if (focus && !options->all && has_returned_from_main(focus)) {
        screen_begin_section(&screen);
        put_line(&screen, STYLE_PLAIN, "No stack: main() had returned");
    } else if (focus) {
        report_stacks(&screen, stacks, options);
    }
    report_awaits(&screen, incident->summary, options->all ? 0 : AWAIT_LINES);
    auto_free char *trace_problem = NULL;
    auto_trace struct trace *trace = incident_read_trace(incident, &trace_problem);
    report_gpu(&screen, trace,
               options->all     ? 0
               : screen.compact ? LAUNCH_LINES_IF_SHORT
                                : LAUNCH_LINES);
    auto_free char *log_problem = put_records(
        &screen, incident, options,
        records_that_fit(&screen, options->all ? 0 : screen_terminal_size(&screen).ws_row, 0));

    screen_begin_section(&screen);
    screen.width_max = 0;
    put_remarks(&screen, incident);
    screen_put_redaction_remark(&screen);
    if (!options->all)
        put_hint(&screen, incident, options);
    fflush(out);
    const char *problem = stacks_problem ? stacks_problem
                          : log_problem  ? log_problem
                                         : trace_problem;
    if (problem)
        complain_of_damage(incident, problem);
    return !problem;
}
