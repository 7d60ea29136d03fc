/* Gives a task the environment that `afterlog run` would, without being its parent. */
#include <libgen.h>
#include <poll.h>
#include <sys/socket.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/run/gpu_adapters.h"
#include "collectord/cli/run/nccl_profiler.h"
#include "collectord/cli/run/preloading.h"
#include "collectord/cli/slurm/slurm.h"
#include "collectord/cli/stores.h"
#include "shm/format/message.h"
#include "shm/format/names.h"
#include "shm/job/job_output.h"
#include "shm/job/launch.h"
#include "shm/job/slurm.h"

#define RUN_VARIABLE "AFTERLOG_RUN"
#define SOCKET_VARIABLE "AFTERLOG_SOCKET"
#define ANSWER_TIMEOUT_MS 1500

/* Each holds paths, between colons. */
static const char *const library_variables[] = {"LD_PRELOAD", "NCCL_PROFILER_PLUGIN",
                                                "CUDA_INJECTION64_PATH", "OPENCL_LAYERS"};

char *slurm_run_token(void) {
    return string_printf(SLURM_RUN_PREFIX "%.10s.%.10s.%.2s", variable("SLURM_JOB_ID") ?: "",
                         variable("SLURM_STEP_ID") ?: SLURM_BATCH_STEP,
                         variable("SLURM_RESTART_COUNT") ?: "0");
}

char *slurm_verdict_file(const char *folder) {
    const char *array = variable("SLURM_ARRAY_JOB_ID");
    const char *task = variable("SLURM_ARRAY_TASK_ID");
    auto_free char *job =
        array && task ? concat(array, "_", task, NULL) : xstrdup(variable("SLURM_JOB_ID") ?: "");
    auto_free char *name = concat("/afterlog-", job, ".txt", NULL);
    const char *inherited = variable(VERDICT_FILE_VARIABLE);
    if (!folder && inherited && strcmp(path_base(inherited), name + 1) == 0)
        return xstrdup(inherited);
    auto_free char *here = getcwd(NULL, 0);
    return concat(folder ?: variable("SLURM_SUBMIT_DIR") ?: here ?: "", name, NULL);
}

static void remove_our_libraries(const char *name) {
    if (!strstr(getenv(name) ?: "", "/libafterlog-"))
        return;
    auto_free char *paths = xstrdup(getenv(name));
    auto_free char *kept = xstrdup("");
    for (char *rest = paths, *path; (path = strsep(&rest, ": "));)
        if (*path && !starts_with(path_base(path), "libafterlog-"))
            kept = reconcat(kept, kept, *kept ? ":" : "", path, NULL);
    if (*kept)
        setenv(name, kept, true);
    else
        unsetenv(name);
}

/* A step has its batch script's variables, but may have another mode or program. */
static void undo_inherited(void) {
    if (!run_is_slurms(variable(RUN_VARIABLE)))
        return;
    if (strstr(getenv("CUDA_INJECTION64_PATH") ?: getenv("OPENCL_LAYERS") ?: "", "/libafterlog-") &&
        strcmp(getenv("AFTERLOG_TRACE") ?: "", "all") == 0)
        unsetenv("AFTERLOG_TRACE");
    for (size_t i = 0; i < ARRAY_SIZE(library_variables); i++)
        remove_our_libraries(library_variables[i]);
    unsetenv(RUN_VARIABLE);
    unsetenv(JOB_OUTPUT_VARIABLE);
}

/* Each process that fails would wait for one that is stuck. */
static bool collector_answers(void) {
    auto_close int fd = collector_connect(service_socket_path(), SOCK_NONBLOCK);
    return fd >= 0 && message_send(fd, (struct message){.type = MESSAGE_PING}, -1) == 0 &&
           poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, ANSWER_TIMEOUT_MS) == 1;
}

/* An `afterlog run` around srun may have a collector of its own, on another host. */
static bool find_collector(void) {
    if (collector_answers())
        return true;
    if (!variable(RUN_VARIABLE) || !variable(SOCKET_VARIABLE))
        return false;
    unsetenv(RUN_VARIABLE);
    unsetenv(SOCKET_VARIABLE);
    return collector_answers();
}

static void set_verdict_file(const char *output) {
    struct stat status;
    bool is_beside = !variable("SLURM_STEP_ID") && *output == '/' && stat(output, &status) == 0 &&
                     S_ISREG(status.st_mode);
    auto_free char *copy = xstrdup(output);
    const char *folder = dirname(copy);
    auto_free char *file =
        slurm_verdict_file(is_beside && access(folder, W_OK) == 0 ? folder : NULL);
    setenv(VERDICT_FILE_VARIABLE, file, true);
}

static void prepare(enum recording recording, const char *output, const char *program) {
    preloading_prepare(program ? program : "", true);
    if (strstr(getenv("LD_PRELOAD") ?: "", PRELOAD_NAME) &&
        strcasecmp(getenv("AFTERLOG_COLLECTIVES") ?: "", "off") != 0) {
        nccl_profiler_offer();
        preloading_add_mpi();
    }
    if (recording == RECORDING_GPU)
        gpu_adapters_prepare(true);
    /* Each rank writes its own files there. Ours would differ from run to run. */
    auto_free char *blank = string_printf("%016d.%016d.%016d.", 0, 0, 0);
    setenv(JOB_OUTPUT_VARIABLE, blank, true);
    /* An `afterlog run` around srun prints the verdict itself. */
    auto_free char *token = slurm_run_token();
    setenv(RUN_VARIABLE, token, !variable("SLURM_STEP_ID"));
    set_verdict_file(output);
}

static bool holds(char *const *environment, const char *entry) {
    for (; *environment; environment++)
        if (strcmp(*environment, entry) == 0)
            return true;
    return false;
}

/* Slurm reads the value up to the line's end, and no quotes. */
static void print_changes(char *const *before) {
    for (char *const *entry = before; *entry; entry++) {
        auto_free char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (strchr(*entry, '=') && *name && !getenv(name))
            printf("unset %s\n", name);
    }
    for (char *const *entry = environ; *entry; entry++)
        if (!holds(before, *entry) && !strchr(*entry, '\n'))
            printf("export %s\n", *entry);
}

int slurm_task_prolog(enum recording recording, const char *output, const char *program) {
    char **before = dupargv(environ);
    undo_inherited();
    /* With no collector, records would pile up in /dev/shm. */
    if (recording != RECORDING_OFF && find_collector())
        prepare(recording, output, program);
    print_changes(before);
    freeargv(before);
    return EXIT_SUCCESS;
}
