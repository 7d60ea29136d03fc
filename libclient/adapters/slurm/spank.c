/*
 * The plugin for Slurm. It only calls `afterlog slurm` at three points, and tells the collector how
 * tasks ended. Every hook succeeds, since a failure would fail the job or drain the node.
 */
#include <limits.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libclient/adapters/slurm/helper.h"
#include "shm/format/message.h"
#include "shm/job/slurm.h"

#pragma GCC visibility push(default)
#include <slurm/spank.h>
SPANK_PLUGIN(afterlog, 1)
#pragma GCC visibility pop

#define START_TIMEOUT_MS 2000
#define STORE_TIMEOUT_MS 10000
#define VERDICT_TIMEOUT_MS 30000

/* As the user has chosen it, or NULL. */
static const char *chosen_mode;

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
    const char *arguments[] = {
        "task-prolog", "--mode", mode, "--output", output, "--", length > 0 ? command[0] : NULL,
        NULL};
    if (helper_run(&(struct helper){arguments, environment, START_TIMEOUT_MS, .output = lines,
                                    .output_size = sizeof lines}))
        apply_lines(spank, lines);
    return 0;
}

static void tell_collector(const char *socket_path, struct message message, int timeout_ms) {
    int fd = collector_connect(socket_path, SOCK_NONBLOCK);
    if (fd >= 0 && message_send(fd, message, -1) == 0 && timeout_ms)
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms);
    if (fd >= 0)
        close(fd);
}

/* As root. srun learns that the node's last task has ended only afterwards. */
int slurm_spank_task_exit(spank_t spank, int argc, char **argv) {
    static uint32_t ended_count;
    static bool has_failed;
    const char *socket_path = site_setting(argc, argv, "socket=") ?: DEFAULT_SOCKET_PATH;
    int status = 0;
    pid_t pid = 0;
    uid_t uid = 0;
    uint32_t task_count = 0;
    spank_get_item(spank, S_TASK_EXIT_STATUS, &status);
    spank_get_item(spank, S_TASK_PID, &pid);
    spank_get_item(spank, S_JOB_UID, &uid);
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &task_count);
    if (strcmp(mode_of_task(spank, argc, argv), "off") == 0)
        return 0;
    has_failed |= status != 0;
    if (status)
        tell_collector(socket_path,
                       (struct message){.type = MESSAGE_REAPED, .value = status, .sender_pid = pid},
                       0);
    /* Else srun could judge by the victims alone. */
    if (++ended_count == task_count && has_failed)
        tell_collector(socket_path, (struct message){.type = MESSAGE_SYNC, .for_uid = uid},
                       STORE_TIMEOUT_MS);
    return 0;
}

static struct {
    pid_t pid;
    char *program;
} srun;

static void on_exit_of_srun(int code, void *unused) {
    (void)unused;
    const char *arguments[] = {"srun-epilog", "--failed", "--", srun.program, NULL};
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
    uid_t uid = 0;
    gid_t gid = 0;
    if (spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_UID, &uid) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_GID, &gid) != ESPANK_SUCCESS)
        return 0;
    char variables[4][SOCKET_PATH_SIZE + 32];
    snprintf(variables[0], sizeof *variables, "SLURM_JOB_ID=%u", job);
    snprintf(variables[1], sizeof *variables, "SLURM_JOB_UID=%u", uid);
    snprintf(variables[2], sizeof *variables, "SLURM_JOB_GID=%u", gid);
    snprintf(variables[3], sizeof *variables, "AFTERLOG_SOCKET=%s",
             site_setting(argc, argv, "socket=") ?: DEFAULT_SOCKET_PATH);
    char *environment[] = {variables[0], variables[1], variables[2], variables[3], NULL};
    const char *wait = site_setting(argc, argv, "wait=");
    const char *arguments[] = {"epilog", wait ? "--wait" : NULL, wait, NULL};
    helper_run(&(struct helper){arguments, environment, START_TIMEOUT_MS, .keeps_stderr = true});
    return 0;
}
