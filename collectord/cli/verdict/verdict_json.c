#include "collectord/cli/verdict/verdict_json.h"

#include "collectord/analysis/headline.h"
#include "collectord/base/memory.h"
#include "collectord/cli/json_output.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/verdict/verdict_report.h"
#include "collectord/model/codec.h"
#include "collectord/model/frames.h"

json_t *json_stored(const char *escaped) {
    return escaped && *escaped ? json_string(escaped) : json_null();
}

json_t *rank_list_json(const struct rank_list *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_integer(list->ranks[i]));
    return array;
}

json_t *sentences_json(const struct sentence *sentences, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        auto_free char *text = sentence_text(&sentences[i]);
        json_array_append_new(array, json_string(text));
    }
    return array;
}

json_t *host_list_json(const struct host_list *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_string(list->names[i]));
    return array;
}

static json_t *suspect_json(const struct incident_facts *suspect) {
    if (!suspect || !incident_load(suspect->incident))
        return json_null();
    const struct summary *summary = suspect->incident->summary;
    const void *const members[] = {&summary->id,        &summary->rank,      &summary->host,
                                   &summary->pid,       &summary->time_ns,   &summary->reason,
                                   &summary->signal,    &summary->exit_code, &summary->message,
                                   &summary->gpu_error, &summary->gpu_faults};
    json_t *json = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(members); i++)
        record_put_member(json, &summary_record, summary, members[i]);
    const struct stack_frame *frame = facts_program_frame(suspect);
    struct source_place place = {0};
    if (summary->place && summary->place->line)
        place = *summary->place;
    else if (suspect->place && suspect->place->line)
        place = *suspect->place;
    else if (frame)
        place = (struct source_place){NULL, frame->function, frame->file, frame->line};
    record_put_member(json, &source_place_record, &place, &place.function);
    record_put_member(json, &source_place_record, &place, &place.file);
    record_put_member(json, &source_place_record, &place, &place.line);
    auto_free char *problem = NULL;
    auto_trace struct trace *trace = incident_read_trace(suspect->incident, &problem);
    json_object_set_new(json, "gpu", report_gpu_json(trace));
    if (problem)
        complain_of_damage(suspect->incident, problem);
    return json;
}

static json_t *findings_json(const struct incident_facts *focus) {
    json_t *array = json_array();
    const struct summary *summary =
        focus && incident_load(focus->incident) ? focus->incident->summary : NULL;
    for (size_t i = 0; summary && i < summary->finding_count; i++)
        json_array_append_new(array,
                              record_encode(&incident_finding_record, &summary->findings[i]));
    return array;
}

static json_t *frames_json(const struct stack_thread *thread) {
    json_t *frames = json_array();
    for (size_t i = 0; i < thread->frame_count; i++) {
        const struct stack_frame *frame = thread->frames[i];
        json_array_append_new(
            frames,
            json_pack("{so so so so sb ss*}", "function", json_stored(frame->function), "file",
                      json_stored(frame->file), "line", json_integer_if(frame->line, frame->line),
                      "module", json_stored(frame->module), "inlined", frame->inlined, "language",
                      frame_is_python(frame) ? "python" : NULL));
    }
    return frames;
}

static json_t *groups_json(const struct verdict *verdict) {
    json_t *groups = json_array();
    for (const struct rank_group *group = verdict->groups;
         group < verdict->groups + verdict->group_count; group++) {
        json_array_append_new(groups, json_pack("{so so ss ss? ss}", "ranks",
                                                rank_list_json(&group->members), "frames",
                                                frames_json(&group->first->stack.thread), "state",
                                                rank_state_names[group->state], "call", group->call,
                                                "id", group->first->incident->id));
    }
    return groups;
}

json_t *verdict_json(const struct verdict *verdict) {
    const struct job *job = verdict->job;
    const struct incident_facts *any = &job->incidents[job->count - 1];
    const struct keyed_value members[] = {
        {"job", json_stored(any->job)},
        {"step", json_stored(any->launch.step)},
        {"restart", json_integer(any->launch.restart)},
        {"launcher", json_stored(any->launch.launcher)},
        {"allocation", json_stored(any->launch.allocation)},
        {"uid", json_integer(any->incident->uid)},
        {"size", json_integer_if(any->launch.size > 0, (json_int_t)job->size)},
        {"cause", json_string(cause_name(verdict->finding.cause))},
        {"summary", json_string(verdict->finding.headline)},
        {"suspects", rank_list_json(&verdict->finding.suspects)},
        {"suspect_hosts", host_list_json(&verdict->finding.suspect_hosts)},
        {"confidence", json_stored(confidence_names[verdict->finding.confidence])},
        {"because", sentences_json(verdict->finding.because, verdict->finding.because_count)},
        {"advice", json_stored(advice_names[verdict->finding.advice])},
        {"uncertain", json_boolean(verdict->finding.order_is_uncertain)},
        {"suspect", suspect_json(finding_suspect(&verdict->finding))},
        {"findings", findings_json(finding_focus(&verdict->finding))},
        {"groups", groups_json(verdict)},
        {"unknown", rank_list_json(&verdict->unknown)},
        {"notes", sentences_json(verdict->finding.notes, verdict->finding.note_count)},
    };
    return json_object_of(members, ARRAY_SIZE(members));
}
