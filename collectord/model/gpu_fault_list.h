/* The driver faults that one process has met, and which of them belong to an incident. */
#pragma once

#include "collectord/model/gpu_fault.h"
#include "collectord/model/summary.h"
#include "shm/base/clock.h"

/* A fault that is read this long after an incident still belongs to it. */
#define GPU_FAULT_LATE_NS (10 * NS_PER_SECOND)
/* A burst of faults ends with a pause of this length. */
#define GPU_FAULT_BURST_NS (60 * NS_PER_SECOND)
#define GPU_FAULTS_KEPT 16

struct gpu_fault_list {
    struct listed_fault *entries;
    size_t count;
};

/*
 * Of an inferred fault it keeps neither pid nor text, which may be another user's. Returns false
 * for a repeat, which is only counted, and if there is no room.
 */
bool gpu_fault_list_add(struct gpu_fault_list *list, const struct gpu_fault *fault,
                        bool is_inferred, int64_t realtime_ns);
void gpu_fault_list_done(struct gpu_fault_list *list);

/* Sets the summary's `gpu_faults` to those that belong to its time, unless it has more already: an
 * old incident must not lose the faults that the list has since let go. `list` may be NULL. */
void summary_set_gpu_faults(struct summary *summary, const struct gpu_fault_list *list);
