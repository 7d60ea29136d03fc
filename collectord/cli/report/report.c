#include "collectord/cli/report/report.h"

#include "collectord/base/memory.h"
#include "collectord/cli/records/last_records.h"
#include "collectord/cli/report/report_cause.h"
#include "collectord/cli/report/report_faults.h"
#include "collectord/cli/report/report_gpu.h"
#include "collectord/cli/report/report_stack.h"
#include "collectord/cli/stores.h"
#include "collectord/model/json_values.h"
#include "collectord/model/trace_text.h"
#include "shm/format/mpi.h"
#include "shm/job/job_output.h"

#define RECORDS_MAX 12
#define RECORDS_MIN 4
#define ROOMY_HEIGHT 40
/* Headings, remarks, the hint, a wrapped line and the shell's prompt. */
#define LINES_AROUND_RECORDS 6
/* For a short stack and the fewest records. */
#define BRIEF_STACK_ROOM 12
#define LAUNCH_LINES 8
#define LAUNCH_LINES_IF_SHORT 3
#define WIDTH_WITHOUT_TERMINAL 200
#define WIDTH_MIN 60

static bool goes_to_job_log;

void reports_go_to_job_log(void) {
    goes_to_job_log = true;
}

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

/* MPI calls and trace events would crowd out the program's own records. */
static bool is_told_elsewhere(const json_t *summary, const struct log_record *record) {
    return record_trace_type(record) ||
           (json_is_object(json_object_get(summary, "mpi")) && !*record->fields[LOG_FILE_NAME] &&
            strcmp(record->fields[LOG_COMPONENT], MPI_COMPONENT) == 0);
}

/* What a script sent to a file or a pipe may be data, which must not reach the job's log. */
static bool is_redirected_stdout(const struct log_record *record) {
    return strcmp(record->fields[LOG_COMPONENT], "stdout") == 0 &&
           strstr(record->fields[LOG_FUNCTION], REDIRECTED_MARK);
}

/* Returns NULL, or what is wrong with the log; the caller frees it. */
static char *put_records(struct screen *screen, const struct incident *incident, size_t shown) {
    struct last_records everyone = {.limit = shown};
    /* Half are the failing thread's, so that busier ones cannot crowd it out. */
    struct last_records faulting = {.limit = shown / 2};
    const char *time = member_text(incident->summary, "time");
    json_int_t tid = member_integer(incident->summary, "tid");
    uint64_t count = 0;
    uint64_t later = 0;
    uint64_t by_handler = 0;
    uint64_t redirected = 0;
    bool has_faulted = member_is_set(json_object_get(incident->summary, "fault"), "address") &&
                       !member_is_set(incident->summary, "earlier_signal");
    struct log_reader *reader = log_reader_new(incident_open(incident, LOG_FILE));
    for (struct log_record record; log_reader_next(reader, &record);) {
        if (is_told_elsewhere(incident->summary, &record))
            continue;
        if (goes_to_job_log && is_redirected_stdout(&record)) {
            redirected++;
            continue;
        }
        bool is_faulting = strtoll(record.fields[LOG_TID], NULL, 10) == tid;
        /* Other threads ran on until they were stopped. */
        if (tid && !is_faulting && strcmp(record.fields[LOG_TIME], time) > 0) {
            later++;
            continue;
        }
        /* Its handler's own backtrace would bury what it was doing. */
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

static void put_environment(struct screen *screen, json_t *variables) {
    if (!json_object_size(variables))
        return;
    screen_begin_section(screen);
    put_line(screen, STYLE_STRONG, "Environment");
    const char *name;
    const json_t *value;
    json_object_foreach (variables, name, value) {
        screen_printf(screen, STYLE_FAINT, "  %s=", name);
        put_line(screen, STYLE_PLAIN, json_is_string(value) ? json_string_value(value) : "");
    }
}

static void put_losses(struct screen *screen, const json_t *losses) {
    static const char *const kinds[][2] = {
        {"overwritten", "older records overwritten"},
        {"dropped", "records dropped for lack of shared memory"},
        {"incomplete", "still being written"},
        {"damaged", "damaged places"},
        {"incidents", "other incidents not saved"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (member_integer(losses, kinds[i][0]))
            screen_printf(screen, STYLE_PLAIN, "%s%lld %s",
                          screen->column ? ", " : "Lost: ", member_integer(losses, kinds[i][0]),
                          kinds[i][1]);
    if (screen->column)
        screen_end_line(screen);
}

static void put_remarks(struct screen *screen, const struct incident *incident) {
    const json_t *summary = incident->summary;
    if (member_is_set(summary, "failed_child")) {
        screen_printf(screen, STYLE_WARNING, "Its child failed first: see incident %s",
                      member_text(summary, "failed_child"));
        screen_end_line(screen);
    }
    put_losses(screen, json_object_get(summary, "losses"));
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(summary, "repeated_errors"), index, item) {
        const char *file = path_base(member_text(item, "file"));
        screen_printf(screen, STYLE_PLAIN, "Repeated: %lld errors at %s:%lld, %lld of them saved",
                      member_integer(item, "count"), *file ? file : "other places",
                      member_integer(item, "line"), member_integer(item, "saved"));
        screen_end_line(screen);
    }
    json_array_foreach (json_object_get(summary, "attachments"), index, item) {
        if (member_is_set(item, "problem"))
            screen_printf(screen, STYLE_WARNING, "Not attached: %s: %s", member_text(item, "name"),
                          member_text(item, "problem"));
        else if (incident->packed)
            screen_printf(
                screen, STYLE_PLAIN, "Attached: %s/" ATTACHMENTS_FOLDER "/%s in %s (%lld bytes)",
                incident->path + strlen(incident->packed->archive) + 1, member_text(item, "name"),
                incident->packed->archive, member_integer(item, "size"));
        else
            screen_printf(screen, STYLE_PLAIN,
                          "Attached: %s/" ATTACHMENTS_FOLDER "/%s (%lld bytes)", incident->path,
                          member_text(item, "name"), member_integer(item, "size"));
        screen_end_line(screen);
    }
    if (member_is_set(summary, REDACTED_KEY)) {
        screen_printf(screen, STYLE_PLAIN, "Exported with secrets masked: %lld in all its files",
                      member_integer(summary, REDACTED_KEY));
        screen_end_line(screen);
    }
    json_array_foreach (json_object_get(summary, "notes"), index, item) {
        screen_put(screen, STYLE_WARNING, "Note: ");
        put_line(screen, STYLE_PLAIN, json_is_string(item) ? json_string_value(item) : "");
    }
}

static void put_hint(struct screen *screen, const struct incident *incident,
                     const struct report_options *options) {
    screen_printf(
        screen, STYLE_FAINT, "More: %s%s`afterlog log` and `afterlog show --all`, with %s",
        member_is_set(incident->summary, "job") && member_is_set(incident->summary, "rank")
            ? "`afterlog job`, "
            : "",
        member_is_set(incident->summary, "has_trace") ? "`afterlog trace`, " : "", incident->id);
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

void report_briefly(struct screen *screen, const struct incident *incident, size_t records_max,
                    size_t lines_below) {
    auto_free char *problem = NULL;
    json_auto_t *thread = thread_read(incident, 0, &problem);
    report_cause(screen, incident->summary, thread_own_frame(thread));
    report_faults(screen, incident->summary);
    report_source(screen, incident->summary, thread_own_frame(thread));
    auto_free char *trace_problem = NULL;
    json_auto_t *trace = trace_read(incident, &trace_problem);
    report_gpu(screen, trace, screen->compact ? LAUNCH_LINES_IF_SHORT : LAUNCH_LINES / 2);
    size_t height = screen_terminal_size(screen).ws_row;
    if (thread && !(screen->compact && screen->lines + lines_below + BRIEF_STACK_ROOM > height))
        report_stack(screen, thread, &(struct report_options){.is_brief = true});
    auto_free char *log_problem = put_records(
        screen, incident, min_size(records_max, records_that_fit(screen, height, lines_below)));
    if (log_problem || trace_problem)
        complain_of_damage(incident, log_problem ? log_problem : trace_problem);
}

bool report_print(FILE *out, const struct incident *incident,
                  const struct report_options *options) {
    struct screen screen = options->all ? screen_on(out) : report_screen(out);
    auto_free char *stacks_problem = NULL;
    json_auto_t *stacks = stacks_read(incident, &stacks_problem);
    const json_t *threads = json_object_get(stacks, "threads");
    /* The collector puts the faulting thread first, and else the main one. */
    const json_t *focus = json_array_get(threads, 0);
    report_cause(&screen, incident->summary, thread_own_frame(focus));
    report_faults(&screen, incident->summary);
    report_source(&screen, incident->summary, thread_own_frame(focus));
    if (options->all)
        put_environment(&screen, json_object_get(incident->summary, "environment"));
    if (focus)
        report_stacks(&screen, threads, focus, options);
    auto_free char *trace_problem = NULL;
    json_auto_t *trace = trace_read(incident, &trace_problem);
    report_gpu(&screen, trace,
               options->all     ? 0
               : screen.compact ? LAUNCH_LINES_IF_SHORT
                                : LAUNCH_LINES);
    auto_free char *log_problem = put_records(
        &screen, incident,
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
