/* A GPU that is out of memory, or says that it is unwell. */
#include "collectord/model/amounts.h"
#include "collectord/model/trace.h"
#include "collectord/worker/findings/inquiry.h"
#include "shm/format/gpu_lines.h"
#include <sys/param.h>

#define OUT_OF_MEMORY "out of memory"

/* From "tried to allocate 2.00 GiB", or "... 512 bytes". 0 if it has none. */
static uint64_t asked_bytes(const char *text) {
    const char *label = strcasestr(text, GPU_ALLOCATION_LABEL);
    char *unit = NULL;
    double amount = label ? strtod(label + strlen(GPU_ALLOCATION_LABEL), &unit) : 0;
    const char *units = "KMGT";
    const char *power = label && *unit == ' ' && unit[1] ? strchr(units, unit[1]) : NULL;
    amount *= power ? (double)(UINT64_C(1024) << 10 * (power - units)) : 1;
    return amount > 0 && amount < (double)INT64_MAX ? (uint64_t)amount : 0;
}

static const char *memory_complaint(const struct inquiry *inquiry) {
    const struct failed_call *call = inquiry->capture->last_failed_call;
    const char *complaint = inquiry_complaint(inquiry, "CUDA*" OUT_OF_MEMORY)
                                ?: inquiry_complaint(inquiry, "HIP " OUT_OF_MEMORY);
    bool has_just_failed = call && starts_with(call->meaning, OUT_OF_MEMORY) &&
                           !inquiry_is_about_time(inquiry) &&
                           inquiry->summary->time_ns - call->time_ns < COMPLAINT_AGE_MAX_NS;
    return has_just_failed && (!complaint || !asked_bytes(complaint)) ? call->meaning : complaint;
}

static int64_t free_bytes(const struct gpu_health *gpu) {
    return gpu->memory_total.value - gpu->memory_used.value;
}

static void find_memory(const struct inquiry *inquiry, bool knows_own) {
    struct summary *summary = inquiry->summary;
    const char *complaint = memory_complaint(inquiry);
    if (!complaint)
        return;
    /* A process that has ended holds nothing, so then its GPU is known only if it had one. */
    const struct gpu_health *fullest = NULL;
    for (const struct gpu_health *each = summary->gpus; each < summary->gpus + summary->gpu_count;
         each++)
        if (each->memory_used.known && (each->memory_of_process.known || summary->gpu_count == 1) &&
            (!fullest || free_bytes(each) < free_bytes(fullest)))
            fullest = each;
    char sizes[4][AMOUNT_TEXT_SIZE];
    uint64_t bytes = asked_bytes(complaint);
    auto_free char *asked =
        bytes ? concat(" when it asked for ", size_text(bytes, sizes[0]), NULL) : xstrdup("");
    if (!fullest) {
        summary_add_finding(summary, FINDING_GPU_MEMORY, "a GPU was out of memory%s", asked);
        return;
    }
    int64_t own = fullest->memory_of_process.value;
    size_text((uint64_t)fullest->memory_total.value, sizes[0]);
    size_text((uint64_t)free_bytes(fullest), sizes[1]);
    size_text((uint64_t)own, sizes[2]);
    size_text((uint64_t)MAX(fullest->memory_used.value - own, 0), sizes[3]);
    if (knows_own)
        summary_add_finding(summary, FINDING_GPU_MEMORY,
                            "GPU %s was out of memory%s; of its %s, %s were free, this process "
                            "held %s and others %s",
                            fullest->device, asked, sizes[0], sizes[1], sizes[2], sizes[3]);
    else
        summary_add_finding(summary, FINDING_GPU_MEMORY,
                            "GPU %s was out of memory%s; of its %s, %s were in use just "
                            "afterwards, by processes of which this may be one",
                            fullest->device, asked, sizes[0], sizes[3]);
}

static void find_illness(const struct inquiry *inquiry, const struct gpu_health *gpu) {
    struct summary *summary = inquiry->summary;
    const char *broken = strcmp(gpu->problem, GPU_IS_LOST) == 0
                             ? "is lost to its driver; the node needs a reboot"
                         : gpu->recovery == RECOVERY_REBOOT ? "says that the node needs a reboot"
                         : gpu->recovery == RECOVERY_RESET  ? "says that it needs a reset"
                         : gpu->remap_failed ? "has bad memory that it could not remap"
                                             : NULL;
    if (broken)
        summary_add_finding(summary, FINDING_GPU_BROKEN, "GPU %s %s", gpu->device, broken);
    if (strcmp(gpu->problem, GPU_IS_SILENT) == 0)
        summary_add_finding(summary, FINDING_GPU, "GPU %s or its driver does not answer",
                            gpu->device);
    if (strcmp(gpu->problem, GPU_IS_UNREACHED) == 0 && gpu == summary->gpus)
        summary_add_finding(summary, FINDING_GPU,
                            "the GPUs' driver does not answer, perhaps because of another GPU");
    if (gpu->uncorrected_errors.value &&
        (summary->gpu_error || MENTIONS(inquiry, "CUDA", "ECC", "HIP error")))
        summary_add_finding(
            summary, FINDING_GPU,
            "GPU %s has had %ld uncorrected memory errors since its driver was loaded", gpu->device,
            gpu->uncorrected_errors.value);
    /* A busy GPU is at its power cap. */
    if (*gpu->throttling && strcmp(gpu->throttling, GPU_AT_POWER_CAP) != 0 &&
        inquiry_is_about_time(inquiry))
        summary_add_finding(summary, FINDING_GPU, "GPU %s is slowed down by: %s", gpu->device,
                            gpu->throttling);
}

void find_gpu_troubles(struct inquiry *inquiry) {
    const struct summary *summary = inquiry->summary;
    /* A runtime opens every GPU that it may see, so those on which it holds memory say more. */
    bool knows_own = false;
    for (size_t i = 0; i < summary->gpu_count; i++)
        knows_own |= summary->gpus[i].memory_of_process.known;
    find_memory(inquiry, knows_own);
    for (size_t i = 0; i < summary->gpu_count; i++)
        if (!knows_own || summary->gpus[i].memory_of_process.known ||
            inquiry->capture->work->node.has_declared_devices)
            find_illness(inquiry, &summary->gpus[i]);
}
