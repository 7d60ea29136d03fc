/* The health of the process's GPUs, as the collector's helper reads it meanwhile. */
#include <time.h>

#include "collectord/base/memory.h"
#include "collectord/worker/source.h"

#define TIMEOUT_NS (5 * NS_PER_SECOND)
#define POLL_NS (5 * NS_PER_MS)

static const struct gpu_sample *sample_of(const struct gpu_samples *samples, uint64_t device) {
    for (const struct gpu_sample *each = samples->each; each < samples->each + DEVICE_COUNT; each++)
        if (load_relaxed(&each->device) == device)
            return each;
    return NULL;
}

/* False unless it is whole, and newer than the collector's request. */
static bool copy_reading(const struct node_facts *node, uint64_t device, struct gpu_reading *out) {
    const struct gpu_sample *sample = sample_of(node->gpus, device);
    /* Pairs with the release in take_sample(). */
    int64_t answered_ns = sample ? load_acquire(&sample->answered_ns) : 0;
    if (!sample || answered_ns < node->gpus_asked_ns)
        return false;
    *out = sample->reading;
    fence_acquire();
    return load_relaxed(&sample->asked_ns) <= answered_ns;
}

static struct gpu_health health_of(const struct gpu_reading *reading, pid_t pid) {
    struct gpu_health health = {.model = stored_text(reading->model),
                                .uuid = stored_text(reading->uuid),
                                .serial = stored_text(reading->serial),
                                .memory_total = reading->memory_total,
                                .memory_used = reading->memory_used,
                                .corrected_errors = reading->corrected_errors,
                                .uncorrected_errors = reading->uncorrected_errors,
                                .remapped_rows = reading->remapped_rows,
                                .remap_pending = reading->remap_pending,
                                .remap_failed = reading->remap_failed,
                                .throttling = stored_text(reading->throttling),
                                .links = reading->links,
                                .links_up = reading->links_up,
                                .recovery = reading->recovery,
                                .problem = stored_text(reading->is_lost ? GPU_IS_LOST : NULL)};
    for (size_t i = 0; i < reading->user_count; i++)
        if (reading->users[i].pid == pid)
            health.memory_of_process = optional_if(true, health.memory_of_process.value +
                                                             (int64_t)reading->users[i].bytes);
    return health;
}

/* The helper asks one GPU after another, so it may be stuck on somebody else's. */
static bool is_being_asked(const struct node_facts *node, uint64_t device) {
    const struct gpu_sample *sample = sample_of(node->gpus, device);
    int64_t asked_ns = sample ? load_relaxed(&sample->asked_ns) : 0;
    return sample && asked_ns > load_relaxed(&sample->answered_ns) &&
           clock_ns(CLOCK_MONOTONIC) - asked_ns > TIMEOUT_NS / 2;
}

static void finish(struct capture *capture, void *state) {
    (void)state;
    const struct node_facts *node = &capture->work->node;
    struct summary *summary = capture->summary;
    if (!node->gpus)
        return;
    auto_free struct gpu_reading *reading = xmalloc(sizeof *reading);
    for (const uint64_t *device = node->devices; device < node->devices + DEVICE_COUNT; device++) {
        if (!*device)
            continue;
        bool has_answered;
        while (!(has_answered = copy_reading(node, *device, reading)) &&
               clock_ns(CLOCK_MONOTONIC) < node->gpus_asked_ns + TIMEOUT_NS)
            nanosleep(&(struct timespec){0, POLL_NS}, NULL);
        if (!has_answered)
            *reading = (struct gpu_reading){.is_known = true};
        if (!reading->is_known)
            continue;
        char name[GPU_FAULT_NAME_SIZE];
        struct gpu_health *health = array_push(summary->gpus, summary->gpu_count);
        *health = health_of(reading, capture->work->pid);
        health->device = stored_text(gpu_device_name(*device, name));
        if (!has_answered)
            stored_text_set(&health->problem,
                            is_being_asked(node, *device) ? GPU_IS_SILENT : GPU_IS_UNREACHED);
    }
}

const struct source gpu_health_source = {.finish = finish};
