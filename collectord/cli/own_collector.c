#include "collectord/cli/own_collector.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "collectord/cli/stores.h"
#include "collectord/daemon/collector.h"
#include "collectord/store/folders.h"

#define RELEASE_PATIENCE_MS 3000
#define SOCKET_FOLDER "/afterlog-run-XXXXXX"
#define SOCKET_NAME "/collector.sock"

bool own_config_init(struct config *config, const char *store) {
    config_init(config);
    /* What cannot be stored stays for `afterlog recover`. */
    config->max_unsaved_size = UINT64_MAX;
    auto_free char *path = store ? xstrdup(store) : own_store_path();
    if (!path) {
        complain("there is no home directory for a store; name one with --dir");
        return false;
    }
    auto_free char *own_folder = store_user_folder(path, geteuid());
    int result = make_directories(path, 0755);
    if (result == 0 && (!realpath(path, config->dir) || access(own_folder, W_OK | X_OK) < 0) &&
        (errno != ENOENT || access(path, W_OK | X_OK) < 0))
        result = -errno;
    if (result < 0)
        complain("cannot use %s as the store: %s; name another with --dir", path,
                 strerror(-result));
    return result == 0;
}

static char *make_socket_folder(void) {
    const char *parents[] = {getenv("TMPDIR"), "/tmp", SEGMENT_DIRECTORY};
    for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
        if (!parents[i] || parents[i][0] != '/' ||
            strlen(parents[i]) + sizeof SOCKET_FOLDER SOCKET_NAME > SOCKET_PATH_SIZE)
            continue;
        char *folder = concat(parents[i], SOCKET_FOLDER, NULL);
        if (mkdtemp(folder))
            return folder;
        free(folder);
    }
    return NULL;
}

static _Noreturn void serve(struct config *config, const char *folder, int lifeline) {
    /* Out of reach of Ctrl-C and of a launcher that kills the process group, and off the pipes. */
    setsid();
    /* A scheduler signals every process of a job, and then there is most to save. */
    static const int ignored[] = {SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU};
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        signal(ignored[i], SIG_IGN);
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
    int result =
        collector_run(config, &(struct collector_options){.quiet = true, .parent_fd = lifeline});
    rmdir(folder);
    _exit(result < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

bool own_collector_start(struct own_collector *collector, struct config *config) {
    auto_free char *folder = make_socket_folder();
    int ends[2];
    if (!folder || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        complain("cannot make the collector's socket in /tmp: %s", strerror(errno));
        return false;
    }
    snprintf(config->socket, sizeof config->socket, "%s" SOCKET_NAME, folder);
    *collector = (struct own_collector){.pid = fork(), .lifeline = ends[0]};
    if (collector->pid == 0) {
        close(ends[0]);
        serve(config, folder, ends[1]);
    }
    if (collector->pid < 0) {
        complain("cannot start the collector: %s", strerror(errno));
        rmdir(folder);
    }
    close(ends[1]);
    char ready;
    return read(collector->lifeline, &ready, 1) == 1;
}

void own_collector_release(struct own_collector *collector) {
    shutdown(collector->lifeline, SHUT_WR);
    struct pollfd gone = {.fd = collector->lifeline, .events = POLLIN};
    if (poll(&gone, 1, RELEASE_PATIENCE_MS) == 1)
        waitpid(collector->pid, NULL, WNOHANG);
    close_fd(&collector->lifeline);
}
