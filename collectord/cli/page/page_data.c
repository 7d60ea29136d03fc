#include "collectord/cli/page/page_data.h"

#include <time.h>

#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "collectord/cli/page/page_json.h"
#include "collectord/cli/page/page_records.h"
#include "collectord/cli/report/report_cause.h"
#include "collectord/cli/report/report_faults.h"
#include "collectord/cli/report/report_gpu.h"
#include "collectord/cli/verdict/verdict_json.h"
#include "collectord/model/codec.h"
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

static json_t *states_json(void) {
    json_t *names = json_array();
    for (size_t state = 0; state < RANK_STATE_COUNT; state++)
        json_array_append_new(names, json_string(rank_state_names[state]));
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

/* As in the text report, what the C runtime does before main or a thread's function is left out. */
static size_t frames_count_to_entry(const struct stack_thread *thread) {
    size_t end = thread->frame_count;
    while (end > 0 && !frame_is_own(thread->frames[end - 1]))
        end--;
    return end ? end : thread->frame_count;
}

static json_t *stack_json(const struct stack_thread *thread) {
    json_t *frames = json_array();
    json_int_t number = 0;
    for (size_t i = 0, end = frames_count_to_entry(thread); i < end; i++, number++) {
        const struct stack_frame *frame = thread->frames[i];
        json_int_t omitted = (json_int_t)min_size(frame->omitted_before, INT32_MAX);
        if (omitted)
            json_array_append_new(frames, json_pack("{sI}", "omitted", omitted));
        number += omitted;
        auto_free char *place = place_of(frame);
        if (!frame_is_hidden(frame))
            json_array_append_new(frames,
                                  json_pack("{sI so so so sb sb}", "number", number, "function",
                                            label(frame->function), "place", label(place), "file",
                                            label(frame->file), "inlined", frame->inlined, "own",
                                            frame_is_own(frame)));
    }
    return frames;
}

/* The head of `afterlog show`, a string for each line. */
static json_t *cause_json(const struct incident *incident, const struct stack_thread *thread) {
    auto_free char *text = NULL;
    size_t size;
    struct screen screen = {.out = open_memstream(&text, &size)};
    if (!screen.out)
        xmalloc_failed(BUFSIZ);
    report_cause(&screen, incident->summary, thread_own_frame(thread));
    report_faults(&screen, incident->summary);
    auto_free char *problem = NULL;
    auto_trace struct trace *trace = incident_read_trace(incident, &problem);
    screen.compact = true;
    report_gpu(&screen, trace, LAUNCH_LINES);
    fclose(screen.out);
    json_t *lines = json_array();
    for (char *rest = text; rest && *rest;) {
        const char *line = strsep(&rest, "\n");
        json_array_append_new(lines, page_text(line + strspn(line, " "), PAGE_TEXT_SIZE_MAX));
    }
    return lines;
}

static json_t *focus_json(const struct incident_facts *focus) {
    if (!focus || !incident_load(focus->incident))
        return json_null();
    const struct mpi_position *call =
        focus->incident->summary->tid ? NULL : facts_blocked_call(focus);
    /* Loading the ranks has complained of damage already. */
    auto_free char *problem = NULL;
    auto_stacks struct stacks *stacks =
        incident_read_thread(focus->incident, call ? call->tid : 0, &problem);
    const struct stack_thread *thread =
        stacks ? stacks->threads : &(struct stack_thread){.name = ""};
    return json_pack("{si so sI so so sb}", "rank", focus->rank, "lines",
                     cause_json(focus->incident, thread), "tid", (json_int_t)thread->tid, "thread",
                     label(thread->name), "frames", stack_json(thread), "truncated",
                     thread->truncated);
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
            json_array_append_new(table, json_pack("[oo]", label(frame->function), label(place)));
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
                              json_pack("{ss so so so}", "state", rank_state_names[group->state],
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

/* The page keeps the writer's time zone, so that both colleagues read the same times. */
static json_t *moment_json(const struct incident_facts *moment) {
    struct tm local = {.tm_zone = "UTC"};
    time_t seconds = moment->time_ns / NS_PER_SECOND;
    localtime_r(&seconds, &local);
    return json_pack("{sI sI so ss so}", "local_seconds", (json_int_t)seconds + local.tm_gmtoff,
                     "ns", (json_int_t)(moment->time_ns % NS_PER_SECOND), "zone",
                     label(local.tm_zone), "reason", reason_names[moment->reason], "id",
                     label(moment->incident->id));
}

json_t *page_data(const struct verdict *verdict) {
    const struct job *job = verdict->job;
    const struct incident_facts *any = &job->incidents[job->count - 1];
    const struct incident_facts *focus = job->size ? finding_suspect(&verdict->finding) : any;
    const struct incident_facts *moment = moment_of(verdict, focus);
    /* First, since it loads the summary that page_records() reads. */
    json_t *of_focus = focus_json(focus);
    json_t *frame_table = json_array();
    const struct keyed_value members[] = {
        {"version", json_string(AFTERLOG_VERSION)},
        {"name", label(job->name)},
        {"launcher", label(any->launch.launcher)},
        {"restart", json_integer(any->launch.restart)},
        {"size", json_integer((json_int_t)job->size)},
        {"size_is_known", json_boolean(any->launch.size > 0)},
        {"host_count", json_integer((json_int_t)job->host_count)},
        {"cause", json_string(cause_name(verdict->finding.cause))},
        {"headline", page_text(verdict->finding.headline, PAGE_TEXT_SIZE_MAX)},
        {"notes", sentences_json(verdict->finding.notes, verdict->finding.note_count)},
        {"suspects", rank_list_json(&verdict->finding.suspects)},
        {"focus", of_focus},
        {"moment", moment_json(moment)},
        {"states", states_json()},
        {"levels", levels_json()},
        {"groups", groups_json(verdict, frame_table)},
        {"frames", frame_table},
        {"logs", page_records(verdict, focus, moment->time_ns)},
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
