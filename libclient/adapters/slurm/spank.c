/*
 * The plugin for Slurm. It only calls `afterlog slurm` at four points, and tells the collector how
 * tasks ended. Every hook succeeds, since a failure would fail the job or drain the node.
 */
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libclient/adapters/slurm/helper.h"
#include "shm/base/clock.h"
#include "shm/format/message.h"
#include "shm/job/slurm.h"

#pragma GCC visibility push(default)
#include <slurm/spank.h>
SPANK_PLUGIN(afterlog, 1)
#pragma GCC visibility pop

#define START_TIMEOUT_MS 2000
#define STORE_TIMEOUT_MS 10000
#define VERDICT_TIMEOUT_MS 30000
#define FAILED_TASKS_MAX 1024
#define JOB_VARIABLES_MAX 32

/* As the user has chosen it, or NULL. */
static const char *chosen_mode;
static int64_t step_started_ns;

static const char *mode_named(const char *name) {
    static const char *const modes[] = {"on", "off", "gpu"};
    for (size_t i = 0; name && i < ARRAY_SIZE(modes); i++)
        if (strcasecmp(name, modes[i]) == 0)
            return modes[i];
    return NULL;
}

/* Of plugstack.conf. `key` ends in '='. */
static const char *site_setting(int argc, char **argv, const char *key) {
    for (int i = argc; i-- > 0;)
        if (starts_with(argv[i], key))
            return argv[i] + strlen(key);
    return NULL;
}

static int on_option(int value, const char *argument, int is_remote) {
    (void)value;
    chosen_mode = mode_named(argument);
    if (chosen_mode || is_remote)
        return 0;
    slurm_error("--afterlog takes on, off or gpu");
    return -1;
}

int slurm_spank_init(spank_t spank, int argc, char **argv) {
    static struct spank_option option = {
        "afterlog",
        "on|off|gpu",
        "Record the tasks, and explain a failure. gpu traces kernels too.",
        1,
        0,
        on_option};
    step_started_ns = clock_ns(CLOCK_REALTIME);
    spank_option_register(spank, &option);
    const char *mode = site_setting(argc, argv, "default=");
    if (spank_context() == S_CTX_SLURMD && mode && !mode_named(mode))
        slurm_error("afterlog: default=%s in plugstack.conf is not on, off or gpu; taking off",
                    mode);
    return 0;
}

static bool job_has(spank_t spank, const char *name) {
    char value[1];
    return spank_getenv(spank, name, value, sizeof value) != ESPANK_ENV_NOEXIST;
}

static const char *mode_of_task(spank_t spank, int argc, char **argv) {
    const char *site_mode = mode_named(site_setting(argc, argv, "default=") ?: "on") ?: "off";
    /* What somebody types into a shell is not recorded unasked. */
    return chosen_mode ? chosen_mode : job_has(spank, "SLURM_PTY_PORT") ? "off" : site_mode;
}

/* The lines are those of a TaskProlog. */
static void apply_lines(spank_t spank, char *lines) {
    for (char *line; (line = strsep(&lines, "\n"));) {
        const char *verb = strsep(&line, " ");
        const char *name = strsep(&line, "=");
        if (name && line && strcmp(verb, "export") == 0)
            spank_setenv(spank, name, line, 1);
        else if (name && strcmp(verb, "unset") == 0)
            spank_unsetenv(spank, name);
    }
}

/* In the task's own process, as its user, just before exec. */
int slurm_spank_task_init(spank_t spank, int argc, char **argv) {
    static char lines[64 * 1024];
    const char *mode = mode_of_task(spank, argc, argv);
    char **environment;
    char **command;
    int length;
    const char *socket_path = site_setting(argc, argv, "socket=");
    if (socket_path)
        spank_setenv(spank, "AFTERLOG_SOCKET", socket_path, 0);
    /* A step that is off may have inherited its batch script's variables. */
    if ((strcmp(mode, "off") == 0 && !job_has(spank, VERDICT_FILE_VARIABLE)) ||
        spank_get_item(spank, S_JOB_ENV, &environment) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_ARGV, &length, &command) != ESPANK_SUCCESS)
        return 0;
    char output[PATH_MAX] = "";
    if (readlink("/proc/self/fd/1", output, sizeof output - 1) < 0)
        *output = '\0';
    const char *arguments[] = {HELPER,     "task-prolog", "--mode", mode,
                               "--output", output,        "--",     length > 0 ? command[0] : NULL,
                               NULL};
    if (helper_run(&(struct helper){arguments, environment, START_TIMEOUT_MS, .output = lines,
                                    .output_size = sizeof lines}))
        apply_lines(spank, lines);
    return 0;
}

/* For a command that starts as root. */
struct job_variables {
    char texts[4][SOCKET_PATH_SIZE + 32];
    char *list[4 + JOB_VARIABLES_MAX + 1];
    size_t count;
};

static bool job_variables_init(struct job_variables *variables, spank_t spank,
                               const char *socket_path) {
    uid_t uid;
    gid_t gid;
    if (spank_get_item(spank, S_JOB_UID, &uid) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_GID, &gid) != ESPANK_SUCCESS)
        return false;
    char(*texts)[sizeof *variables->texts] = variables->texts;
    *variables = (struct job_variables){.list = {texts[0], texts[1], texts[2]}, .count = 3};
    snprintf(texts[0], sizeof *texts, "SLURM_JOB_UID=%u", uid);
    snprintf(texts[1], sizeof *texts, "SLURM_JOB_GID=%u", gid);
    snprintf(texts[2], sizeof *texts, "AFTERLOG_SOCKET=%s", socket_path);
    return true;
}

/* The user can set any variable, so only these pass. Of two with one name the first counts. */
static void add_variables_of_step(struct job_variables *variables, spank_t spank) {
    static const char names[] =
        "SLURM_JOB_ID SLURM_STEP_ID SLURM_PROCID SLURM_NTASKS SLURM_RESTART_COUNT "
        "SLURM_ARRAY_JOB_ID SLURM_ARRAY_TASK_ID SLURM_SUBMIT_DIR AFTERLOG_RUN "
        "AFTERLOG_JOB " LAUNCH_VARIABLES;
    char **entry = NULL;
    spank_get_item(spank, S_JOB_ENV, &entry);
    for (; entry && *entry && variables->count + 1 < ARRAY_SIZE(variables->list); entry++)
        if (environment_list_has(names, *entry, strcspn(*entry, "=")))
            variables->list[variables->count++] = *entry;
}

static void tell_collector(const char *socket_path, pid_t pid, int status) {
    int fd = collector_connect(socket_path, SOCK_NONBLOCK);
    if (fd < 0)
        return;
    message_send(fd, (struct message){.type = MESSAGE_REAPED, .value = status, .sender_pid = pid},
                 -1);
    close(fd);
}

/* As root. srun learns that the node's last task has ended only afterwards, and so does not judge
 * by the victims alone. */
int slurm_spank_task_exit(spank_t spank, int argc, char **argv) {
    static uint32_t ended_count;
    static char failed[FAILED_TASKS_MAX][80];
    static const char *arguments[5 + FAILED_TASKS_MAX + 1] = {HELPER, "task-epilog", "--"};
    static size_t failed_count;
    const char *socket_path = site_setting(argc, argv, "socket=") ?: DEFAULT_SOCKET_PATH;
    int status = 0;
    pid_t pid = 0;
    uint32_t task_count = 0;
    char **command;
    int length;
    spank_get_item(spank, S_TASK_EXIT_STATUS, &status);
    spank_get_item(spank, S_TASK_PID, &pid);
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &task_count);
    if (strcmp(mode_of_task(spank, argc, argv), "off") == 0)
        return 0;
    if (status)
        tell_collector(socket_path, pid, status);
    if (status && failed_count < FAILED_TASKS_MAX && job_has(spank, "SLURM_STEP_ID")) {
        /* Unlike the task's id, this counts through the whole of a heterogeneous step. */
        char rank[12] = "";
        spank_getenv(spank, "SLURM_PROCID", rank, sizeof rank);
        snprintf(failed[failed_count], sizeof *failed, "%s:%d:%d:%ld:%ld", rank, pid, status,
                 step_started_ns, clock_ns(CLOCK_REALTIME));
        arguments[5 + failed_count] = failed[failed_count];
        failed_count++;
    }
    struct job_variables variables;
    if (++ended_count < task_count || !failed_count ||
        !job_variables_init(&variables, spank, socket_path) ||
        spank_get_item(spank, S_JOB_ARGV, &length, &command) != ESPANK_SUCCESS || length < 1)
        return 0;
    add_variables_of_step(&variables, spank);
    arguments[4] = command[0];
    helper_run(&(struct helper){arguments, variables.list, .timeout_ms = STORE_TIMEOUT_MS});
    return 0;
}

static struct {
    pid_t pid;
    char *program;
} srun;

static void on_exit_of_srun(int code, void *unused) {
    (void)unused;
    const char *arguments[] = {HELPER, "srun-epilog", "--failed", "--", srun.program, NULL};
    if (code == 0 || getpid() != srun.pid)
        return;
    /* The dynamic linker could complain of it on srun's stderr. */
    unsetenv("LD_PRELOAD");
    helper_run(&(struct helper){arguments, environ, VERDICT_TIMEOUT_MS, .keeps_stderr = true});
}

/* In srun. Only on_exit() learns its status, with which a healthy step costs nothing. */
int slurm_spank_local_user_init(spank_t spank, int argc, char **argv) {
    char **command;
    int length;
    const char *mode = chosen_mode ?: mode_named(site_setting(argc, argv, "default=") ?: "on");
    if (srun.pid || !mode || strcmp(mode, "off") == 0)
        return 0;
    srun.pid = getpid();
    if (spank_get_item(spank, S_JOB_ARGV, &length, &command) == ESPANK_SUCCESS && length > 0)
        srun.program = strdup(command[0]);
    on_exit(on_exit_of_srun, NULL);
    return 0;
}

/* As root, on each node. The command gives that up, and goes on in the background. */
int slurm_spank_job_epilog(spank_t spank, int argc, char **argv) {
    uint32_t job = 0;
    struct job_variables variables;
    if (spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS ||
        !job_variables_init(&variables, spank,
                            site_setting(argc, argv, "socket=") ?: DEFAULT_SOCKET_PATH))
        return 0;
    snprintf(variables.texts[3], sizeof *variables.texts, "SLURM_JOB_ID=%u", job);
    variables.list[variables.count++] = variables.texts[3];
    const char *wait = site_setting(argc, argv, "wait=");
    const char *arguments[] = {HELPER, "epilog", wait ? "--wait" : NULL, wait, NULL};
    helper_run(&(struct helper){arguments, variables.list, START_TIMEOUT_MS, .keeps_stderr = true});
    return 0;
}
