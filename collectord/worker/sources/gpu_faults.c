/* The faults that a GPU's driver logged for the process, at about the time of the incident. */
#include "collectord/model/gpu_fault_list.h"
#include "collectord/worker/source.h"

static void finish(struct capture *capture, void *state) {
    (void)state;
    json_t *summary = capture->files->summary;
    json_object_set_new(summary, "gpu_faults",
                        gpu_fault_list_json(capture->work->gpu_faults, summary));
}

const struct source gpu_faults_source = {.finish = finish, .finishes_last = true};
