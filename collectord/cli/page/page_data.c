#include "collectord/cli/page/page_data.h"

#include <time.h>

#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "collectord/cli/page/page_json.h"
#include "collectord/cli/page/page_records.h"
#include "collectord/cli/page/store_options.h"
#include "collectord/cli/report/report.h"
#include "collectord/cli/report/report_cause.h"
#include "collectord/cli/report/report_faults.h"
#include "collectord/cli/report/report_gpu.h"
#include "collectord/cli/report/report_stack.h"
#include "collectord/cli/report/stack_rows.h"
#include "collectord/cli/verdict/verdict_json.h"
#include "collectord/model/codec.h"
#include "collectord/model/frame_text.h"
#include "collectord/model/frames.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/base/clock.h"
#include "shm/format/names.h"
#include "shm/format/site.h"

#define LABEL_SIZE 300
#define LAUNCH_LINES 16

static json_t *label(const char *stored) {
    return page_text(stored, LABEL_SIZE);
}

/* "running" would make a rank look healthy in a job that hangs. */
static const char *state_name(const struct verdict *verdict, enum rank_state state) {
    enum cause cause = verdict->finding.cause;
    bool hangs = cause == CAUSE_HANG || cause == CAUSE_DEADLOCK || cause == CAUSE_MISMATCH ||
                 cause == CAUSE_STOPPED;
    return state == RANK_RUNNING && hangs ? "stuck" : rank_state_names[state];
}

static json_t *states_json(const struct verdict *verdict) {
    json_t *names = json_array();
    for (enum rank_state state = 0; state < RANK_STATE_COUNT; state++)
        json_array_append_new(names, json_string(state_name(verdict, state)));
    return names;
}

static json_t *levels_json(void) {
    json_t *names = json_array();
    for (int level = 0; level <= LEVEL_FATAL; level++)
        json_array_append_new(names, json_string(level_name(level)));
    return names;
}

static char *place_of(const struct stack_frame *frame) {
    if (frame->line)
        return string_printf("%s:%ld", path_base(frame->file), frame->line);
    if (*frame->module && frame->offset.known)
        return string_printf("%s+0x%lx", path_base(frame->module), frame->offset.value);
    return !*frame->module && frame->address.known ? string_printf("0x%lx", frame->address.value)
                                                   : xstrdup(path_base(frame->module));
}

static json_t *short_label(const char *function) {
    auto_free char *name = function_display_name(function);
    return label(name);
}

static json_t *stack_json(const struct stack_thread *thread, enum stack_detail detail) {
    auto_stack_rows struct stack_rows rows = stack_rows_of(thread, detail);
    json_t *array = json_array();
    for (size_t i = 0; i < rows.count; i++) {
        const struct stack_frame *frame = rows.items[i].frame;
        auto_free char *place = frame ? place_of(frame) : NULL;
        json_array_append_new(
            array,
            !frame
                ? json_pack("{so}", "remark", label(rows.items[i].remark))
                : json_pack("{sI so so so so sb sb sb}", "number", (json_int_t)rows.items[i].number,
                            "function", short_label(frame->function), "whole_function",
                            page_text(frame->function, PAGE_TEXT_SIZE_MAX), "place", label(place),
                            "file", label(frame->file), "inlined", frame->inlined, "guessed",
                            frame->guessed, "own", frame_is_own(frame)));
    }
    return array;
}

typedef void report_part(struct screen *screen, const struct incident *incident,
                         const struct stack_frame *frame);

static void put_cause(struct screen *screen, const struct incident *incident,
                      const struct stack_frame *frame) {
    report_cause(screen, incident->summary, frame, true);
    report_faults(screen, incident->summary);
    auto_free char *problem = NULL;
    auto_trace struct trace *trace = incident_read_trace(incident, &problem);
    screen->compact = true;
    report_gpu(screen, trace, LAUNCH_LINES);
    report_awaits(screen, incident->summary, LAUNCH_LINES);
}

static void put_source(struct screen *screen, const struct incident *incident,
                       const struct stack_frame *frame) {
    report_source(screen, incident->summary, frame);
}

/* A part of `afterlog show`, as a string for each line that is not empty, without its indent. */
static json_t *lines_json(report_part *put, const struct incident *incident,
                          const struct stack_thread *thread) {
    auto_free char *text = NULL;
    size_t size;
    struct screen screen = {.out = open_memstream(&text, &size), .width_max = PAGE_TEXT_SIZE_MAX};
    if (!screen.out)
        xmalloc_failed(BUFSIZ);
    put(&screen, incident, thread_own_frame(thread));
    fclose(screen.out);
    json_t *lines = json_array();
    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");
        if (*line)
            json_array_append_new(
                lines, page_text(line + (starts_with(line, "  ") ? 2 : 0), PAGE_TEXT_SIZE_MAX));
    }
    return lines;
}

static json_t *focus_json(const struct incident_facts *focus) {
    if (!focus || !incident_load(focus->incident))
        return json_null();
    /* Loading the ranks has complained of damage already. */
    auto_free char *problem = NULL;
    auto_stacks struct stacks *stacks = report_read_thread(focus->incident, &problem);
    const struct stack_thread *thread =
        stacks ? stacks->threads : &(struct stack_thread){.name = ""};
    return json_pack("{si so so sI so so so}", "rank", focus->rank, "lines",
                     lines_json(put_cause, focus->incident, thread), "source",
                     lines_json(put_source, focus->incident, thread), "tid",
                     (json_int_t)thread->tid, "thread", label(thread->name), "frames",
                     stack_json(thread, STACK_VISIBLE), "folded_frames",
                     stack_json(thread, STACK_FOLDED));
}

/* The incident that the page leads with, or NULL. */
static const struct incident_facts *focus_of(const struct verdict *verdict) {
    const struct job *job = verdict->job;
    const struct finding *finding = &verdict->finding;
    if (!job->size)
        return &job->incidents[job->count - 1];
    /* Of a suspect nothing may be known. */
    for (size_t i = 0; i < finding->suspects.count; i++)
        if (finding->ranks[finding->suspects.ranks[i]].representative)
            return finding->ranks[finding->suspects.ranks[i]].representative;
    return finding->example;
}

static json_t *brief_cause_json(const struct incident_facts *facts) {
    char buffer[LABEL_SIZE];
    struct text text = text_over(buffer, sizeof buffer);
    text_append(&text, reason_names[facts->reason]);
    if (facts->is_mpi_abort)
        text_append(&text, ", MPI_Abort");
    if (facts->signal > 0) {
        text_append(&text, ", ");
        text_append_signal(&text, facts->signal);
    }
    if (facts->exit_code >= 0) {
        text_append(&text, ", code ");
        text_append_number(&text, (uint64_t)facts->exit_code, 10, 1);
    }
    return json_string(buffer);
}

/* [rank, host, pid, cause, incident] */
static json_t *members_json(const struct verdict *verdict, const struct rank_list *members) {
    json_t *array = json_array();
    for (size_t i = 0; i < members->count; i++) {
        const struct incident_facts *shown =
            verdict->finding.ranks[members->ranks[i]].representative;
        json_array_append_new(array, json_pack("[ioioo]", members->ranks[i], label(shown->host),
                                               shown->pid, brief_cause_json(shown),
                                               label(shown->incident->id)));
    }
    return array;
}

/* The frames, outermost first, as indexes into `table`, since groups share most of them. */
static json_t *path_json(const struct stack_thread *thread, json_t *table,
                         struct string_index *index) {
    json_t *path = json_array();
    for (size_t i = thread->frame_count; i-- > 0;) {
        const struct stack_frame *frame = thread->frames[i];
        /* Its module may be afterlog's adapter, which would mislead. */
        auto_free char *place =
            frame_is_transport(frame) && *frame->function ? xstrdup("") : place_of(frame);
        auto_free char *key = concat(frame->function, "\n", place, NULL);
        size_t number = string_index_add(index, key);
        if (number == json_array_size(table))
            json_array_append_new(table,
                                  json_pack("[oo]", short_label(frame->function), label(place)));
        json_array_append_new(path, json_count(number));
    }
    return path;
}

static json_t *groups_json(const struct verdict *verdict, json_t *frame_table) {
    __attribute__((cleanup(string_index_done))) struct string_index index = {0};
    json_t *groups = json_array();
    for (const struct rank_group *group = verdict->groups;
         group < verdict->groups + verdict->group_count; group++) {
        const char *call = group->call;
        json_array_append_new(groups,
                              json_pack("{ss so so so}", "state", state_name(verdict, group->state),
                                        "call", label(call ? call : ""), "path",
                                        path_json(&group->first->stack.thread, frame_table, &index),
                                        "members", members_json(verdict, &group->members)));
    }
    return groups;
}

/* The incident whose time the log is centred on. */
static const struct incident_facts *moment_of(const struct verdict *verdict,
                                              const struct incident_facts *focus) {
    const struct incident_facts *first = NULL;
    for (size_t i = 0; !focus && i < verdict->job->size; i++) {
        const struct incident_facts *shown = verdict->finding.ranks[i].representative;
        if (shown && (!first || shown->time_ns < first->time_ns))
            first = shown;
    }
    return focus ? focus : first ? first : verdict->job->incidents;
}

/* A failure is dated from when it began. */
static int64_t moment_time_ns(const struct incident_facts *moment) {
    const struct summary *summary = moment->incident->summary;
    return summary && summary->begun && summary->begun->time_ns > 0 ? summary->begun->time_ns
                                                                    : moment->time_ns;
}

/* The page keeps the writer's time zone, so that both colleagues read the same times. */
static json_t *moment_json(const struct incident_facts *moment) {
    struct tm local = {.tm_zone = "UTC"};
    int64_t time_ns = moment_time_ns(moment);
    time_t seconds = time_ns / NS_PER_SECOND;
    localtime_r(&seconds, &local);
    return json_pack("{sI sI so ss sb so}", "local_seconds", (json_int_t)seconds + local.tm_gmtoff,
                     "ns", (json_int_t)(time_ns % NS_PER_SECOND), "zone", label(local.tm_zone),
                     "reason", reason_names[moment->reason], "had_begun",
                     time_ns != moment->time_ns, "id", label(moment->incident->id));
}

json_t *page_data(const struct verdict *verdict) {
    const struct job *job = verdict->job;
    const struct incident_facts *any = &job->incidents[job->count - 1];
    const struct incident_facts *focus = focus_of(verdict);
    const struct incident_facts *moment = moment_of(verdict, focus);
    /* First, since it loads the summary that the moment and page_records() read. */
    json_t *of_focus = focus_json(focus);
    json_t *frame_table = json_array();
    const struct finding *finding = &verdict->finding;
    auto_free char *options = store_options_of(job);
    const struct keyed_value members[] = {
        {"version", json_string(AFTERLOG_VERSION)},
        {"name", label(job->name)},
        {"launcher", label(any->launch.launcher)},
        {"restart", json_integer(any->launch.restart)},
        {"size", json_integer((json_int_t)job->size)},
        {"size_is_known", json_boolean(any->launch.size > 0)},
        {"host_count", json_integer((json_int_t)job->host_count)},
        {"cause", json_string(cause_name(finding->cause))},
        {"headline", page_text(finding->headline, PAGE_TEXT_SIZE_MAX)},
        {"notes", sentences_json(finding->notes, finding->note_count)},
        {"suspects", rank_list_json(&finding->suspects)},
        {"suspect_hosts", host_list_json(&finding->suspect_hosts)},
        {"confidence", json_string(confidence_names[finding->confidence] ?: "")},
        {"because", sentences_json(finding->because, finding->because_count)},
        {"advice", json_string(advice_names[finding->advice] ?: "")},
        {"store_options", json_text(options)},
        {"focus", of_focus},
        {"moment", moment_json(moment)},
        {"states", states_json(verdict)},
        {"levels", levels_json()},
        {"groups", groups_json(verdict, frame_table)},
        {"frames", frame_table},
        {"logs", page_records(verdict, focus, moment_time_ns(moment))},
    };
    json_t *data = json_object_of(members, ARRAY_SIZE(members));
    /* The cause's lines have been counted once already, on their way through a screen. */
    redaction_forget_shown();
    redaction_note_shown_json(data);
    auto_free char *remark = redaction_remark();
    json_object_set_new(data, "redaction",
                        json_text(redaction_is_on() ? remark : "secrets are not masked"));
    return data;
}
