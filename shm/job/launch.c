#include "shm/job/launch.h"

#include <stdlib.h>
#include <unistd.h>

#include "shm/base/procfs.h"
#include "shm/base/text.h"
#include "shm/base/util.h"

#define HYDRA_DEPTH_MAX 16
#define HYDRA_ADDRESS_OPTION "--control-port"

/* All but `name` are the names of variables. */
struct launcher {
    const char *name; /* NULL: the row gives ranks, but tells of no job */
    const char *sign; /* without it the row does not apply */
    const char *job;
    const char *step[2];
    const char *restart;
    const char *nonce; /* tells apart two jobs of one name, and is not shown */
    const char *rank;
    const char *size;
    const char *local_rank;
    bool is_scheduler;
};

/* Launchers nest, so the innermost comes first: torchrun, then MPI, then the scheduler. */
static const struct launcher launchers[] = {
    {.sign = "AFTERLOG_RANK", .rank = "AFTERLOG_RANK"},
    {"torchrun",
     "TORCHELASTIC_RUN_ID",
     "TORCHELASTIC_RUN_ID",
     {"MASTER_ADDR", "MASTER_PORT"},
     .restart = "TORCHELASTIC_RESTART_COUNT",
     .rank = "RANK",
     .size = "WORLD_SIZE",
     .local_rank = "LOCAL_RANK"},
    {"openmpi", "OMPI_COMM_WORLD_RANK", "PMIX_NAMESPACE",
     .nonce = "OMPI_MCA_orte_precondition_transports", .rank = "OMPI_COMM_WORLD_RANK",
     .size = "OMPI_COMM_WORLD_SIZE", .local_rank = "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"hydra", "MPI_LOCALRANKID", .rank = "PMI_RANK", .size = "PMI_SIZE",
     .local_rank = "MPI_LOCALRANKID"},
    {.sign = "MPI_LOCALRANKID", .rank = "PMI_ID"},
    {.sign = "PMI_RANK", .rank = "PMI_RANK", .size = "PMI_SIZE"},
    {"pals", NULL, "PALS_APID", .rank = "PALS_RANKID", .size = "PMI_SIZE",
     .local_rank = "PALS_LOCAL_RANKID"},
    {"flux", NULL, "FLUX_JOB_ID", .rank = "FLUX_TASK_RANK", .size = "FLUX_JOB_SIZE",
     .local_rank = "FLUX_TASK_LOCAL_ID", .is_scheduler = true},
    {"slurm",
     NULL,
     "SLURM_JOB_ID",
     {"SLURM_STEP_ID"},
     .restart = "SLURM_RESTART_COUNT",
     .rank = "SLURM_PROCID",
     .size = "SLURM_NTASKS",
     .local_rank = "SLURM_LOCALID",
     .is_scheduler = true},
    {"lsf",
     NULL,
     "LSB_JOBID",
     {"PMIX_NAMESPACE"},
     .nonce = "LSB_JOBINDEX",
     .rank = "JSM_NAMESPACE_RANK",
     .size = "JSM_NAMESPACE_SIZE",
     .local_rank = "JSM_NAMESPACE_LOCAL_RANK",
     .is_scheduler = true},
    {"pbs", NULL, "PBS_JOBID", .is_scheduler = true},
};

const char *variable(const char *name) {
    const char *value = name ? secure_getenv(name) : NULL;
    return value && *value ? value : NULL;
}

int32_t rank_parse(const char *text) {
    if (!text)
        return -1;
    char *end;
    long rank = strtol(text, &end, 10);
    return end == text || *end || rank < 0 || rank > INT32_MAX ? -1 : (int32_t)rank;
}

static bool applies(const struct launcher *launcher) {
    return !launcher->sign || variable(launcher->sign);
}

/* The innermost launcher that has set the variable in this column, or NULL. */
#define INNERMOST_WITH(column, is_valid)                             \
    __extension__({                                                  \
        const struct launcher *row_ = launchers;                     \
        while (row_ < launchers + ARRAY_SIZE(launchers) &&           \
               !(applies(row_) && is_valid(variable(row_->column)))) \
            row_++;                                                  \
        row_ < launchers + ARRAY_SIZE(launchers) ? row_ : NULL;      \
    })

static bool is_number(const char *value) {
    return rank_parse(value) >= 0;
}

static bool is_set(const char *value) {
    return value;
}

const char *launcher_rank_variable(void) {
    const struct launcher *launcher = INNERMOST_WITH(rank, is_number);
    return launcher ? launcher->rank : NULL;
}

static const char *option_value(const char *words, size_t size, const char *option) {
    for (const char *word = words; word < words + size; word += strlen(word) + 1)
        if (strcmp(word, option) == 0 && word + strlen(word) + 1 < words + size)
            return word + strlen(word) + 1;
    return NULL;
}

/* Hydra has no job id, but every proxy of a job is told the same address of mpiexec. */
static void append_hydra_address(struct text *step) {
    pid_t pid = getppid();
    for (int depth = 0; pid > 0 && depth < HYDRA_DEPTH_MAX; depth++, pid = process_parent_of(pid)) {
        char words[1024];
        size_t size = process_file_read(pid, "cmdline", words, sizeof words);
        const char *address = option_value(words, size, HYDRA_ADDRESS_OPTION);
        const char *spawned = option_value(words, size, "--pgid");
        if (address) {
            text_append(step, address);
            text_append(step, spawned && strcmp(spawned, "0") != 0 ? "+" : "");
            text_append(step, spawned && strcmp(spawned, "0") != 0 ? spawned : "");
            return;
        }
        /* Another proxy's options are not known, so its ranks are a job on their node alone. */
        if (strstr(path_base(words), "pmi_proxy") && gethostname(words, sizeof words) == 0) {
            text_append(step, words);
            text_append(step, "-");
            text_append_number(step, (uint64_t)pid, 10, 1);
            return;
        }
    }
}

/* False if the launcher says nothing of a job. */
static bool read_step(const struct launcher *launcher, struct launch *launch) {
    struct text step = text_over(launch->step, sizeof launch->step);
    if (!launcher->name || !applies(launcher) || (launcher->job && !variable(launcher->job)))
        return false;
    if (!launcher->job)
        append_hydra_address(&step);
    for (size_t i = 0; i < ARRAY_SIZE(launcher->step) && variable(launcher->step[i]); i++) {
        text_append(&step, i ? ":" : "");
        text_append(&step, variable(launcher->step[i]));
    }
    return launcher->job || step.length;
}

static void add_to_key(struct launch *launch, const char *part) {
    launch->key = (launch->key * 31 + hash_string(part ? part : "")) | 1;
}

static void add_level(struct launch *launch, const struct launcher *launcher) {
    int32_t restart = rank_parse(variable(launcher->restart));
    launch->restart += restart > 0 ? (uint32_t)restart : 0;
    add_to_key(launch, launcher->name);
    add_to_key(launch, variable(launcher->job));
    add_to_key(launch, variable(launcher->nonce));
    add_to_key(launch, restart > 0 ? variable(launcher->restart) : NULL);
}

/* sbatch gives its script a rank, and the size of the steps to come. */
static bool is_batch_script(const struct launch *launch) {
    const char *environment = variable("ENVIRONMENT");
    return strcmp(launch->launcher, "slurm") == 0 && !*launch->step && environment &&
           strcmp(environment, "BATCH") == 0;
}

/* A scheduler's step is left out: mpirun has one on the other nodes, and none on its own. */
static void read_levels(struct launch *launch) {
    for (const struct launcher *each = launchers; each < launchers + ARRAY_SIZE(launchers);
         each++) {
        bool is_allocation = each->is_scheduler && variable(each->job);
        if (!*launch->launcher && read_step(each, launch)) {
            copy_string(launch->launcher, sizeof launch->launcher, each->name);
            add_level(launch, each);
            add_to_key(launch, launch->step);
        } else if (is_allocation) {
            add_level(launch, each);
        }
        if (is_allocation)
            copy_string(launch->allocation, sizeof launch->allocation, variable(each->job));
    }
}

void placement_read(struct placement *out) {
    const struct launcher *named = INNERMOST_WITH(job, is_set);
    const struct launcher *sized = INNERMOST_WITH(size, is_number);
    const struct launcher *placed = INNERMOST_WITH(local_rank, is_number);
    const char *own_name = variable("AFTERLOG_JOB");
    *out = (struct placement){.rank = rank_parse(variable(launcher_rank_variable()))};
    struct launch *launch = &out->launch;
    /* Whoever sets both is the launcher. */
    if (!own_name || !is_number(variable("AFTERLOG_RANK")))
        read_levels(launch);
    if (own_name)
        add_to_key(launch, own_name);
    copy_string(out->job, sizeof out->job,
                own_name ? own_name
                : named  ? variable(named->job)
                         : launch->step);

    launch->local_rank = placed ? rank_parse(variable(placed->local_rank)) : -1;
    launch->size = sized ? rank_parse(variable(sized->size)) : 0;
    if (launch->size <= out->rank)
        launch->size = 0;
    if (is_batch_script(launch)) {
        copy_string(launch->step, sizeof launch->step, "batch");
        launch->size = 1;
    }
}
