#include "collectord/cli/run/own_collector.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/subprocess.h"
#include "collectord/cli/run/own_pruner.h"
#include "collectord/cli/run/socket_folder.h"
#include "collectord/cli/service.h"
#include "collectord/daemon/collector.h"

#define RELEASE_TIMEOUT_MS 3000
#define JOIN_ATTEMPTS 100
#define JOIN_PAUSE_US 20000

static struct own_pruner pruner;

static void on_saved(void) {
    own_pruner_wake(&pruner);
}

static _Noreturn void serve(struct config *config, const char *named_store, const char *folder,
                            int lifeline) {
    /* Out of reach of Ctrl-C and of a launcher that kills the process group, and off the pipes. */
    setsid();
    /* A scheduler signals every process of a job, and then there is most to save. */
    static const int ignored[] = {SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU};
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        signal(ignored[i], SIG_IGN);
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    /* A launcher learns of a rank's end when the descriptors that it gave it close. */
    close_all_but(&lifeline, 1);
    own_pruner_start(&pruner, named_store);
    int result = collector_run(
        config,
        &(struct collector_options){.quiet = true, .parent_fd = lifeline, .on_saved = on_saved});
    /* A rank with the lock may be starting the next collector here, or waiting for this one. */
    auto_close int lock = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) == 0)
        rmdir(folder);
    close_fd(&lock);
    own_pruner_finish(&pruner);
    _exit(result < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

static bool start_in(const char *folder, struct own_collector *collector, struct config *config) {
    int ends[2];
    snprintf(config->socket, sizeof config->socket, "%s" SOCKET_NAME, folder);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        rmdir(folder);
        return false;
    }
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        serve(config, collector->named_store, folder, ends[1]);
    }
    close(ends[1]);
    char ready;
    if (read(ends[0], &ready, 1) != 1) {
        close(ends[0]);
        if (pid > 0)
            waitpid(pid, NULL, 0);
        rmdir(folder);
        return false;
    }
    collector->pid = pid;
    collector->lifeline = ends[0];
    collector->hold = service_hold(config->socket);
    return true;
}

bool own_collector_start(struct own_collector *collector, struct config *config) {
    for (size_t parent = 0; parent < SOCKET_PARENT_COUNT; parent++) {
        auto_free char *folder = socket_folder_make(parent, NULL);
        if (folder && start_in(folder, collector, config))
            return true;
    }
    return false;
}

/* Returns 0, -EAGAIN if the last collector there is just ending, or -EPERM. */
static int try_to_join(size_t parent, const char *identity, struct own_collector *collector,
                       struct config *config) {
    auto_free char *folder = socket_folder_make(parent, identity);
    auto_close int lock = folder ? socket_folder_lock(folder) : -EPERM;
    if (lock < 0)
        return lock == -ENOENT ? -EAGAIN : -EPERM;
    snprintf(config->socket, sizeof config->socket, "%s" SOCKET_NAME, folder);
    pid_t pid = collector_running_pid(config->socket);
    if (pid <= 0)
        return start_in(folder, collector, config) ? 0 : -EPERM;
    int hold = service_hold(config->socket);
    if (hold < 0)
        return hold == -ETIMEDOUT ? -EPERM : -EAGAIN;
    collector->pid = pid;
    collector->lifeline = -1;
    collector->hold = hold;
    return 0;
}

bool own_collector_share(struct own_collector *collector, struct config *config, uint64_t job) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    /* With the host, since the folder may be on a shared file system. */
    auto_free char *identity =
        string_printf("%u %s %" PRIx64 " %s", geteuid(), host, job, config->dir);
    int result = -EPERM;
    for (size_t parent = 0; result == -EPERM && parent < SOCKET_PARENT_COUNT; parent++)
        for (int attempt = 0;
             (result = try_to_join(parent, identity, collector, config)) == -EAGAIN &&
             attempt < JOIN_ATTEMPTS;
             attempt++)
            usleep(JOIN_PAUSE_US);
    return result == 0 || own_collector_start(collector, config);
}

void own_collector_release(struct own_collector *collector) {
    close_fd(&collector->hold);
    if (collector->lifeline < 0)
        return;
    shutdown(collector->lifeline, SHUT_WR);
    struct pollfd gone = {.fd = collector->lifeline, .events = POLLIN};
    if (poll(&gone, 1, RELEASE_TIMEOUT_MS) == 1)
        waitpid(collector->pid, NULL, WNOHANG);
    close_fd(&collector->lifeline);
}
