#include "collectord/cli/verdict/verdict_json.h"

#include "collectord/base/memory.h"
#include "collectord/cli/json_output.h"
#include "collectord/cli/stores.h"
#include "collectord/cli/verdict/verdict_report.h"
#include "collectord/model/json_values.h"

static json_t *json_stored(const char *escaped) {
    return *escaped ? json_string(escaped) : json_null();
}

json_t *rank_list_json(const struct rank_list *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_integer(list->ranks[i]));
    return array;
}

json_t *notes_json(const struct finding *finding) {
    json_t *array = json_array();
    for (size_t i = 0; i < finding->note_count; i++) {
        auto_free char *note = sentence_text(&finding->notes[i]);
        json_array_append_new(array, json_string(note));
    }
    return array;
}

static void copy_members(json_t *to, const json_t *from, const char *const *keys, size_t count) {
    for (size_t i = 0; i < count; i++) {
        json_t *value = json_object_get(from, keys[i]);
        json_object_set(to, keys[i], value ? value : json_null());
    }
}

static json_t *suspect_json(const struct verdict *verdict) {
    static const char *const of_incident[] = {"id",      "rank",      "host",      "pid",
                                              "time",    "reason",    "signal",    "exit_code",
                                              "message", "gpu_error", "gpu_faults"};
    static const char *const of_place[] = {"function", "file", "line"};
    const struct incident_facts *suspect = finding_suspect(&verdict->finding);
    if (!suspect || !incident_load(suspect->incident))
        return json_null();
    json_t *json = json_object();
    const json_t *summary = suspect->incident->summary;
    const json_t *logged = json_object_get(summary, "place");
    const json_t *frame = rank_stack_place(&suspect->stack);
    copy_members(json, summary, of_incident, ARRAY_SIZE(of_incident));
    copy_members(json, member_is_set(logged, "line") ? logged : frame, of_place,
                 ARRAY_SIZE(of_place));
    auto_free char *problem = NULL;
    auto_trace struct trace *trace = incident_read_trace(suspect->incident, &problem);
    json_object_set_new(json, "gpu", report_gpu_json(trace));
    if (problem)
        complain_of_damage(suspect->incident, problem);
    return json;
}

static json_t *groups_json(const struct verdict *verdict) {
    json_t *groups = json_array();
    for (const struct rank_group *group = verdict->groups;
         group < verdict->groups + verdict->group_count; group++) {
        json_t *frames = group->first->stack.frames;
        json_array_append_new(groups, json_pack("{so so ss ss? ss}", "ranks",
                                                rank_list_json(&group->members), "frames",
                                                frames ? json_incref(frames) : json_array(),
                                                "state", rank_state_names[group->state], "call",
                                                group->call, "id", group->first->incident->id));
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
        {"uncertain", json_boolean(verdict->finding.order_is_uncertain)},
        {"suspect", suspect_json(verdict)},
        {"groups", groups_json(verdict)},
        {"unknown", rank_list_json(&verdict->unknown)},
        {"notes", notes_json(&verdict->finding)},
    };
    return json_object_of(members, ARRAY_SIZE(members));
}
