#include "collectord/analysis/rules/gpus.h"
#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"

#define NOTES_MAX 3

static void note_hardware(struct verdict *verdict) {
    const struct job *job = verdict->job;
    json_auto_t *seen = json_object();
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++) {
        if (!each->broken_gpu)
            continue;
        const char *device = member_text(each->broken_gpu, "device");
        auto_free char *place = concat(each->host, " ", device, NULL);
        if (json_object_get(seen, place))
            continue;
        json_object_set_new_nocheck(seen, place, json_null());
        if (json_object_size(seen) <= NOTES_MAX)
            verdict_add_note(verdict, "hardware fault on %s, GPU %s: %s, %s", each->host, device,
                             member_text(each->broken_gpu, "code"),
                             member_text(each->broken_gpu, "meaning"));
    }
    if (json_object_size(seen) > NOTES_MAX)
        verdict_add_note(verdict, "hardware faults on %zu more GPUs",
                         json_object_size(seen) - NOTES_MAX);
}

/* Such a rank may hang on, until another gives up waiting for it and so fails first. */
static void note_errors_of_others(struct verdict *verdict) {
    const struct job *job = verdict->job;
    __attribute__((cleanup(rank_list_done))) struct rank_list ranks = {0};
    const char *error = NULL;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++) {
        if (!each->gpu_error || each->rank < 0 ||
            verdict->ranks[each->rank].state == RANK_SUSPECT ||
            (ranks.count && ranks.ranks[ranks.count - 1] == each->rank))
            continue;
        rank_list_add(&ranks, each->rank);
        error = error ? error : each->gpu_error;
    }
    auto_free char *who = error ? rank_list_phrase(&ranks) : NULL;
    if (error)
        verdict_add_note(verdict, "%s had a fatal GPU error, which may be the cause: %s", who,
                         error);
}

void verdict_note_gpus(struct verdict *verdict) {
    note_hardware(verdict);
    note_errors_of_others(verdict);
}
