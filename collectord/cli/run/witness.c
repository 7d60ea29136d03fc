#include "collectord/cli/run/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "collectord/daemon/subprocess.h"
#include "collectord/store/support.h"
#include "shm/procfs.h"

#define NAME "signal-witness"
/* The kernel shows no more of a title. */
#define TITLE_SIZE 4096
#define ANSWER_TIMEOUT_MS 1000
#define STOP_POLL_MS 50
#define TITLE_POLL_MAX_MS 10000

struct question {
    pid_t command;
    bool will_stop;
};

/* Our arguments, and the environment that follows them in memory. */
struct title {
    char *start;
    size_t arguments_size;
    size_t size;
};

static struct title title_find(char **command) {
    while (command[1])
        command++;
    char environment[TITLE_SIZE];
    size_t size = (size_t)(strchr(*command, '\0') + 1 - program_invocation_name);
    return (struct title){program_invocation_name, size,
                          size + read_small_file("/proc/self/environ", environment, TITLE_SIZE)};
}

/* NAME, and then the arguments that `command` has now, unless it is 0. */
static void title_set(const struct title *title, pid_t command) {
    char text[TITLE_SIZE] = NAME " ";
    size_t length = strlen(NAME);
    if (command)
        length +=
            process_file_read(command, "cmdline", text + sizeof NAME, TITLE_SIZE - sizeof NAME);
    length = min_size(length, title->size - 1);
    for (size_t i = 0; i < length; i++)
        text[i] = text[i] ? text[i] : ' ';
    text[length] = '\0';
    /* If the arguments do not end in NUL, the kernel shows one string of any length. */
    title->start[title->arguments_size - 1] = ' ';
    memcpy(title->start, text, length + 1);
}

static bool is_stopped(pid_t pid) {
    char stat[128];
    const char *name_end = memrchr(stat, ')', process_file_read(pid, "stat", stat, sizeof stat));
    return name_end && starts_with(name_end, ") T");
}

static void report_signals(int signals, int socket) {
    struct signalfd_siginfo info;
    while (read(signals, &info, sizeof info) == sizeof info)
        send(socket, &info, sizeof info, MSG_NOSIGNAL);
}

static _Noreturn void watch(int socket, pid_t run, enum witness_kind kind, char **command) {
    if (kind == WITNESS_OF_JOB)
        setpgid(0, 0);
    prctl(PR_SET_NAME, NAME, 0, 0, 0);
    const struct title title = title_find(command);
    title_set(&title, 0);
    close_all_but(&socket, 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    struct question asked = {0};
    /* A command changes its arguments mostly as it starts, so we look ever less often. */
    for (size_t title_ms = 1; signals >= 0;) {
        struct pollfd events[] = {{socket, POLLIN, 0}, {signals, POLLIN, 0}};
        int timeout_ms = asked.will_stop          ? STOP_POLL_MS
                         : kind == WITNESS_OF_JOB ? (int)title_ms
                                                  : -1;
        if (poll(events, ARRAY_SIZE(events), timeout_ms) == 0)
            title_ms = min_size(title_ms + title_ms / 4 + 1, TITLE_POLL_MAX_MS);
        if (events[0].revents && recv(socket, &asked, sizeof asked, 0) <= 0)
            break;
        report_signals(signals, socket);
        if (events[0].revents)
            send(socket, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo),
                 MSG_NOSIGNAL);
        if (kind == WITNESS_OF_JOB)
            title_set(&title, asked.command);
        if (asked.will_stop && is_stopped(run) && !is_stopped(asked.command))
            kill(run, SIGCONT);
    }
    /* `run` was killed. A change of user or group would have cleared the command's death signal. */
    if (asked.command > 0)
        kill(asked.command, SIGKILL);
    _exit(EXIT_SUCCESS);
}

void witness_start(struct witness *witness, enum witness_kind kind, char **command) {
    *witness = (struct witness){.socket = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    pid_t run = getpid();
    *witness = (struct witness){.pid = fork(), .socket = ends[0]};
    if (witness->pid == 0)
        watch(ends[1], run, kind, command);
    close(ends[1]);
}

void witness_stop(struct witness *witness) {
    /* One that has died may have been reaped, and its pid given to another process. */
    if (witness->pid > 0 && waitpid(witness->pid, NULL, WNOHANG) == 0 &&
        kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
    close_fd(&witness->socket);
}

void witness_ask(struct witness *witness, pid_t command, bool will_stop) {
    const struct question question = {command, will_stop};
    witness->unanswered +=
        send(witness->socket, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool witness_read(struct witness *witness, struct signalfd_siginfo *out) {
    while (witness->socket >= 0) {
        /* One that has missed an answer is stopped or frozen, and is not waited for again. */
        int timeout_ms = witness->unanswered == 1 ? ANSWER_TIMEOUT_MS : 0;
        if (poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, timeout_ms) <= 0)
            break;
        if (recv(witness->socket, out, sizeof *out, 0) <= 0)
            close_fd(&witness->socket);
        else if (out->ssi_signo)
            return true;
        else
            witness->unanswered--;
    }
    return false;
}
