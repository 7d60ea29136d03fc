#include "collectord/cli/run/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/subprocess.h"
#include "collectord/cli/installation.h"

#define ANSWER_TIMEOUT_MS 1000

static _Noreturn void become_witness(int socket, enum witness_kind kind, char **command) {
    if (kind == WITNESS_OF_JOB)
        setpgid(0, 0);
    auto_free char *path = installed_path(WITNESS_NAME);
    auto_free char *words = xstrdup(WITNESS_NAME);
    for (; kind == WITNESS_OF_JOB && *command && strlen(words) < WITNESS_TITLE_SIZE; command++)
        words = reconcat(words, words, " ", *command, NULL);
    auto_free char *title =
        string_printf("%-*.*s", WITNESS_TITLE_SIZE - 1, WITNESS_TITLE_SIZE - 1, words);
    dup2(socket, STDIN_FILENO);
    close_all_but(NULL, 0);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    execve(path, (char *[]){title, (char[]){(char)('0' + kind), '\0'}, NULL}, (char *[]){NULL});
    _exit(EXIT_FAILURE);
}

void witness_start(struct witness *witness, enum witness_kind kind, char **command) {
    *witness = (struct witness){.socket = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    *witness = (struct witness){.pid = fork(), .socket = ends[0]};
    if (witness->pid == 0)
        become_witness(ends[1], kind, command);
    close(ends[1]);
}

void witness_stop(struct witness *witness) {
    /* A dead witness may have been reaped, and its pid given to another process. */
    if (witness->pid > 0 && waitpid(witness->pid, NULL, WNOHANG) == 0 &&
        kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
    close_fd(&witness->socket);
}

void witness_ask(struct witness *witness, pid_t command, bool will_stop) {
    const struct witness_question question = {command, will_stop};
    witness->unanswered +=
        send(witness->socket, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool witness_read(struct witness *witness, struct signalfd_siginfo *out) {
    while (witness->socket >= 0) {
        /* A witness that has missed an answer is stopped or frozen, so do not wait again. */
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
