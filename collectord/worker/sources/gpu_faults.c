/* The faults that a GPU's driver logged for the process, at about the time of the incident. */
#include "collectord/model/gpu_fault_list.h"
#include "collectord/worker/source.h"

static void finish(struct capture *capture, void *state) {
    (void)state;
    summary_set_gpu_faults(capture->summary, capture->work->gpu_faults);
}

const struct source gpu_faults_source = {.finish = finish, .when = AFTER_STACKS};
