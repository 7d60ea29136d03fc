#include "collectord/analysis/gpu_notes.h"

#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"

#define NOTES_MAX 3

static void note_hardware(struct finding *finding, const struct job *job) {
    __attribute__((cleanup(string_index_done))) struct string_index seen = {0};
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++) {
        const struct driver_fault *gpu = each->broken_gpu;
        auto_free char *place = gpu ? concat(each->host, " ", gpu->device, NULL) : NULL;
        if (gpu && !string_index_find(&seen, place, NULL) &&
            string_index_add(&seen, place) < NOTES_MAX)
            finding_add_note(finding, "hardware fault on %s, GPU %s: %s, %s", each->host,
                             gpu->device, gpu->code, gpu->meaning);
    }
    if (seen.count > NOTES_MAX)
        finding_add_note(finding, "hardware faults on %zu more GPUs", seen.count - NOTES_MAX);
}

/* Such a rank may hang on, until another gives up waiting for it and so fails first. */
static void note_errors_of_others(struct finding *finding, const struct job *job) {
    __attribute__((cleanup(rank_list_done))) struct rank_list ranks = {0};
    const char *error = NULL;
    for (const struct incident_facts *each = job->incidents; each < job->incidents + job->count;
         each++) {
        if (!each->gpu_error || each->rank < 0 ||
            finding->ranks[each->rank].state == RANK_SUSPECT ||
            (ranks.count && ranks.ranks[ranks.count - 1] == each->rank))
            continue;
        rank_list_add(&ranks, each->rank);
        error = error ? error : each->gpu_error;
    }
    auto_free char *who = error ? rank_list_phrase(&ranks) : NULL;
    if (error)
        finding_add_note(finding, "%s had a fatal GPU error, which may be the cause: %s", who,
                         error);
}

void finding_note_gpus(struct finding *finding, const struct job *job) {
    note_hardware(finding, job);
    note_errors_of_others(finding, job);
}
