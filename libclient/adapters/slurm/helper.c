#include "libclient/adapters/slurm/helper.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shm/base/clock.h"
#include "shm/base/text.h"
#include "shm/base/util.h"

#define REAP_ATTEMPTS 200

/* The plugin is PREFIX/libexec/afterlog/NAME. */
static bool find_command(char out[PATH_MAX]) {
    Dl_info self;
    char plugin[PATH_MAX];
    return dladdr((void *)find_command, &self) && realpath(self.dli_fname, plugin) &&
           snprintf(out, PATH_MAX, "%s/../../bin/afterlog", dirname(plugin)) < PATH_MAX;
}

/* A job's own libraries, such as conda's, may not suit the command. The caller frees the array. */
static char **without_library_path(char *const *environment) {
    size_t count = 0;
    while (environment[count])
        count++;
    char **kept = calloc(count + 1, sizeof *kept);
    for (size_t i = 0, at = 0; kept && i < count; i++)
        if (!starts_with(environment[i], "LD_") || starts_with(environment[i], "LD_PRELOAD="))
            kept[at++] = environment[i];
    return kept;
}

static pid_t start(const struct helper *helper, int output) {
    char command[PATH_MAX];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!helper->keeps_stderr)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    /* srun blocks the keyboard's signals, which should end the wait for a verdict. */
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    char **environment = without_library_path(helper->environment);
    pid_t pid = -1;
    if (!environment || !find_command(command) ||
        posix_spawn(&pid, command, &actions, &attributes, (char **)helper->arguments,
                    environment) != 0)
        pid = -1;
    free(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return pid;
}

static bool read_to_end(const struct helper *helper, int fd) {
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + helper->timeout_ms * NS_PER_MS;
    char spare[2];
    char *output = helper->output ? helper->output : spare;
    size_t size = helper->output ? helper->output_size : sizeof spare;
    for (size_t length = 0; length + 1 < size;) {
        output[length] = '\0';
        int64_t left_ms = (deadline_ns - clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS;
        int ready =
            left_ms > 0 ? poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left_ms) : 0;
        if (ready < 0 && errno == EINTR)
            continue;
        ssize_t step = ready > 0 ? read(fd, output + length, size - length - 1) : -1;
        if (step <= 0)
            return step == 0;
        length += (size_t)step;
    }
    return false;
}

bool helper_run(const struct helper *helper) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    pid_t pid = start(helper, ends[1]);
    close(ends[1]);
    bool is_whole = pid > 0 && read_to_end(helper, ends[0]);
    close(ends[0]);
    if (pid > 0 && !is_whole)
        kill(pid, SIGKILL);
    /* Not even SIGKILL ends a process that waits for a dead file server. */
    int status = -1;
    for (int i = 0; pid > 0 && i < REAP_ATTEMPTS && waitpid(pid, &status, WNOHANG) == 0; i++)
        usleep(100 + 20 * (unsigned)i);
    return is_whole && status == 0;
}
