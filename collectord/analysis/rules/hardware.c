/* A GPU or the memory failed under a rank. */
#include "collectord/analysis/endings.h"
#include "collectord/analysis/headline.h"
#include "collectord/analysis/rules/rules.h"
#include "collectord/base/memory.h"

static const struct incident_facts *broken_under(const struct rank *rank) {
    for (size_t i = 0; i < rank->count; i++)
        if (rank->incidents[i].broken_gpu || rank->incidents[i].has_memory_error)
            return &rank->incidents[i];
    return NULL;
}

bool rule_hardware(const struct job *job, struct finding *finding) {
    /* Not every fault of a GPU harms its process, so another rank's own failure counts for more. */
    bool has_other_cause = false;
    for (const struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++)
        has_other_cause |=
            rank->ending.suspicion >= SUSPICION_GAVE_UP && !rank->ending.is_explained;
    for (int failed = 1; failed >= has_other_cause && !finding->suspects.count; failed--)
        for (size_t i = 0; i < job->size; i++) {
            const struct rank *rank = &job->ranks[i];
            if (!broken_under(rank) || !finding->ranks[i].representative)
                continue;
            if (!failed)
                finding_add_suspect(finding, i);
            else if (finding->ranks[i].state == RANK_FAILED)
                finding_add_ending(finding, &rank->ending);
        }
    const struct incident_facts *suspect = finding_suspect(finding);
    if (!suspect)
        return false;
    const struct driver_fault *gpu = broken_under(&job->ranks[suspect->rank])->broken_gpu;
    bool has_failed = suspect == job->ranks[suspect->rank].ending.facts &&
                      ending_is_failure(&job->ranks[suspect->rank].ending);
    finding->cause = has_failed ? finding->cause : CAUSE_HARDWARE;
    finding->confidence = has_failed ? CONFIDENCE_CERTAIN : CONFIDENCE_LIKELY;
    finding->advice = gpu && gpu->recovery == RECOVERY_RESTART ? ADVICE_RETRY : ADVICE_DRAIN;
    finding->headline = has_failed || !gpu
                            ? headline_of_failure(finding)
                            : string_printf("the GPU of rank %d on %s failed: %s, %s",
                                            suspect->rank, suspect->host, gpu->code, gpu->meaning);
    finding_add_evidence(finding, "the kernel on %s blamed the hardware", suspect->host);
    return true;
}
