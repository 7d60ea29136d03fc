#include "libclient/launcher.h"

#include <stdbool.h>
#include <stdlib.h>

#include "shm/util.h"

/* Launchers nest, so the innermost comes first: torchrun, then MPI, then the scheduler. */
static const struct {
    const char *job;
    const char *rank;
    const char *only_with; /* for a name that other programs use too */
} launchers[] = {
    {"AFTERLOG_JOB", "AFTERLOG_RANK", NULL},
    {"TORCHELASTIC_RUN_ID", "RANK", "TORCHELASTIC_RUN_ID"},
    {"PMIX_NAMESPACE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK"},
    {NULL, "PMI_RANK", NULL},
    {"PALS_APID", "PALS_RANKID", NULL},
    {"FLUX_JOB_ID", "FLUX_TASK_RANK", NULL},
    {"SLURM_JOB_ID", "SLURM_PROCID", NULL},
    {"LSB_JOBID", "JSM_NAMESPACE_RANK", NULL},
    {"PBS_JOBID", NULL, NULL},
};

const char *variable(const char *name) {
    const char *value = name ? secure_getenv(name) : NULL;
    return value && *value ? value : NULL;
}

static bool launcher_applies(size_t index) {
    return !launchers[index].only_with || variable(launchers[index].only_with);
}

int32_t rank_parse(const char *text) {
    if (!text)
        return -1;
    char *end;
    long rank = strtol(text, &end, 10);
    return end == text || *end || rank < 0 || rank > INT32_MAX ? -1 : (int32_t)rank;
}

const char *launcher_rank_variable(void) {
    for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
        if (launcher_applies(i) && rank_parse(variable(launchers[i].rank)) >= 0)
            return launchers[i].rank;
    return NULL;
}

int32_t launcher_rank(void) {
    return rank_parse(variable(launcher_rank_variable()));
}

void launcher_job(char *out, size_t size) {
    const char *job = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(launchers) && !job; i++)
        if (launcher_applies(i))
            job = variable(launchers[i].job);
    copy_string(out, size, job);
}
