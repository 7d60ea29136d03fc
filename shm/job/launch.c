#include "shm/job/launch.h"

#include <stdlib.h>
#include <unistd.h>

#include "shm/base/procfs.h"
#include "shm/base/text.h"
#include "shm/base/util.h"
#include "shm/job/slurm.h"

#define HYDRA_DEPTH_MAX 16
#define HYDRA_ADDRESS_OPTION "--control-port"
#define TORCH_LAUNCHER "torch"
#define TORCHRUN_DEFAULT_ID "none"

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
    bool restarts_by_node; /* so its count may differ between the nodes of one attempt */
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
     .local_rank = "LOCAL_RANK",
     .restarts_by_node = true},
    {"openmpi", "OMPI_COMM_WORLD_RANK", "PMIX_NAMESPACE",
     .nonce = "OMPI_MCA_orte_precondition_transports", .rank = "OMPI_COMM_WORLD_RANK",
     .size = "OMPI_COMM_WORLD_SIZE", .local_rank = "OMPI_COMM_WORLD_LOCAL_RANK"},
    /* Intel MPI's, whose ranks are as in the next row. */
    {"hydra", "MPI_LOCALRANKID", .step = {"I_MPI_HYDRA_UUID"}, .nonce = "HYDRA_BSTRAP_PGID"},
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

/* sbatch gives its script a rank, and the size of the steps to come. */
static bool is_batch_script(const struct launcher *launcher) {
    const char *environment = variable("ENVIRONMENT");
    return launcher && launcher->name && strcmp(launcher->name, "slurm") == 0 &&
           !variable("SLURM_STEP_ID") && environment && strcmp(environment, "BATCH") == 0;
}

static bool has_own_rank(void) {
    return is_number(variable("AFTERLOG_RANK"));
}

/*
 * RANK and WORLD_SIZE do not say who set them. An inner launcher multiplies processes, so they are
 * its own if they count more than the table's launcher does. Else they repeat it, or count nodes.
 */
static bool has_torch_variables(void) {
    const struct launcher *outer = INNERMOST_WITH(rank, is_number);
    const struct launcher *sized = INNERMOST_WITH(size, is_number);
    int32_t outer_size =
        outer && sized && !is_batch_script(outer) ? rank_parse(variable(sized->size)) : 1;
    int32_t size = rank_parse(variable("WORLD_SIZE"));
    int32_t rank = rank_parse(variable("RANK"));
    return variable("MASTER_ADDR") && rank >= 0 && rank < size && size > outer_size &&
           !has_own_rank();
}

const char *launcher_rank_variable(void) {
    const struct launcher *launcher = INNERMOST_WITH(rank, is_number);
    return has_torch_variables() ? "RANK" : launcher ? launcher->rank : NULL;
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
    if (!launcher->job && !launcher->step[0])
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
    add_to_key(launch,
               restart > 0 && !launcher->restarts_by_node ? variable(launcher->restart) : NULL);
}

/*
 * Unless the launch has one, the innermost launcher makes it. A scheduler's step is left out:
 * mpirun has one on the other nodes, and none on its own. Returns that launcher, or NULL.
 */
static const struct launcher *read_levels(struct launch *launch) {
    const struct launcher *innermost = NULL;
    for (const struct launcher *each = launchers; each < launchers + ARRAY_SIZE(launchers);
         each++) {
        bool is_allocation = each->is_scheduler && variable(each->job);
        if (!*launch->launcher && read_step(each, launch)) {
            innermost = each;
            copy_string(launch->launcher, sizeof launch->launcher, each->name);
            add_level(launch, each);
            add_to_key(launch, launch->step);
        } else if (is_allocation) {
            add_level(launch, each);
        }
        if (is_allocation)
            copy_string(launch->allocation, sizeof launch->allocation, variable(each->job));
    }
    return innermost;
}

/* `id` is the launcher's name for the job, or NULL. Without one it has the allocation's. */
static void name_job(struct placement *place, const char *id) {
    struct launch *launch = &place->launch;
    const char *own_name = variable("AFTERLOG_JOB");
    const char *array = variable("SLURM_ARRAY_JOB_ID");
    const char *task = variable("SLURM_ARRAY_TASK_ID");
    struct text name = text_over(place->job, sizeof place->job);
    if (own_name) {
        add_to_key(launch, own_name);
        text_append(&name, own_name);
    } else if (array && task && *launch->allocation) {
        text_append(&name, array);
        text_append(&name, "_");
        text_append(&name, task);
    } else if (id && strcmp(id, TORCHRUN_DEFAULT_ID) != 0) {
        text_append(&name, id);
    } else {
        text_append(&name, *launch->allocation ? launch->allocation : launch->step);
    }
}

static void place_by_table(struct placement *out) {
    const struct launcher *named = INNERMOST_WITH(job, is_set);
    const struct launcher *ranked = INNERMOST_WITH(rank, is_number);
    const struct launcher *sized = INNERMOST_WITH(size, is_number);
    const struct launcher *placed = INNERMOST_WITH(local_rank, is_number);
    *out = (struct placement){.rank = ranked ? rank_parse(variable(ranked->rank)) : -1};
    struct launch *launch = &out->launch;
    /* Whoever sets both is the launcher. */
    const struct launcher *innermost =
        variable("AFTERLOG_JOB") && has_own_rank() ? NULL : read_levels(launch);
    name_job(out, named ? variable(named->job) : NULL);

    launch->local_rank = placed ? rank_parse(variable(placed->local_rank)) : -1;
    launch->size = sized ? rank_parse(variable(sized->size)) : 0;
    if (launch->size <= out->rank)
        launch->size = 0;
    if (is_batch_script(innermost)) {
        copy_string(launch->step, sizeof launch->step, SLURM_BATCH_STEP);
        launch->size = 1;
    }
}

/* The size is in the key, since a wrapper's variables may count the nodes of the same job. */
static void place_in_world(struct placement *out, const struct torch_world *world) {
    *out = (struct placement){.rank = world->rank,
                              .launch = {.key = (uint64_t)world->size,
                                         .size = world->size,
                                         .local_rank = rank_parse(variable("LOCAL_RANK")),
                                         .launcher = TORCH_LAUNCHER}};
    copy_string(out->launch.step, sizeof out->launch.step, world->address);
    add_to_key(&out->launch, out->launch.step);
    read_levels(&out->launch);
    name_job(out, NULL);
}

struct torch_world torch_world_of_variables(void) {
    struct torch_world world = {.rank = rank_parse(variable("RANK")),
                                .size = rank_parse(variable("WORLD_SIZE"))};
    struct text address = text_over(world.address, sizeof world.address);
    text_append(&address, variable("MASTER_ADDR") ? variable("MASTER_ADDR") : "");
    if (address.length && variable("MASTER_PORT")) {
        text_append(&address, ":");
        text_append(&address, variable("MASTER_PORT"));
    }
    return world;
}

static void place_by_variables(struct placement *out) {
    const struct torch_world world = torch_world_of_variables();
    if (has_torch_variables())
        place_in_world(out, &world);
    else
        place_by_table(out);
}

/* The fields of PLACE_VARIABLE, each in hex and ended by a dot. A torch job's address follows. */
enum {
    PLACE_BASIS, /* what the variables said to the rank. A launcher below it changes that */
    PLACE_KEY,
    PLACE_RANK,
    PLACE_SIZE,
    PLACE_FIELD_COUNT
};

static uint64_t basis_of(const struct placement *place) {
    return place->launch.key + (uint64_t)place->rank;
}

static void inherit_place(struct placement *place) {
    const char *at = variable(PLACE_VARIABLE);
    uint64_t fields[PLACE_FIELD_COUNT];
    for (size_t i = 0; i < PLACE_FIELD_COUNT; i++) {
        char *end;
        if (!at || (fields[i] = strtoull(at, &end, 16), *end != '.'))
            return;
        at = end + 1;
    }
    if (fields[PLACE_BASIS] != basis_of(place) || fields[PLACE_RANK] > INT32_MAX ||
        fields[PLACE_SIZE] > INT32_MAX)
        return;
    struct torch_world world = {.size = (int32_t)fields[PLACE_SIZE]};
    copy_string(world.address, sizeof world.address, at);
    if (*at)
        place_in_world(place, &world);
    place->launch.key = fields[PLACE_KEY];
    place->rank = (int32_t)fields[PLACE_RANK];
    place->is_inherited = true;
}

void placement_read(struct placement *out) {
    place_by_variables(out);
    inherit_place(out);
}

void placement_format(const struct placement *place, char out[PLACE_TEXT_SIZE]) {
    struct placement by_variables;
    place_by_variables(&by_variables);
    const uint64_t fields[PLACE_FIELD_COUNT] = {basis_of(&by_variables), place->launch.key,
                                                (uint64_t)place->rank,
                                                (uint64_t)place->launch.size};
    struct text text = text_over(out, PLACE_TEXT_SIZE);
    for (size_t i = 0; i < PLACE_FIELD_COUNT; i++) {
        text_append_number(&text, fields[i], 16, 1);
        text_append(&text, ".");
    }
    if (strcmp(place->launch.launcher, TORCH_LAUNCHER) == 0)
        text_append(&text, place->launch.step);
}

bool placement_join(struct placement *place, const struct torch_world *world, bool is_spawned) {
    const struct launch *launch = &place->launch;
    /* Tasks that each spawn a job of their own may have that job's size by chance. */
    bool is_launched = launch->key && place->rank >= 0 && !place->is_inherited &&
                       (!is_spawned || starts_with(launch->launcher, TORCH_LAUNCHER));
    if (world->rank < 0 || world->rank >= world->size)
        return false;
    if (is_launched && has_own_rank())
        return true;
    /* Its peers that fail before they join are known only by the launcher's key. */
    if (is_launched && launch->size == world->size) {
        place->rank = world->rank;
        return true;
    }
    if (world->size == 1 || !*world->address)
        return false;
    place_in_world(place, world);
    return true;
}
