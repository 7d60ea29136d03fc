#include "collectord/cli/run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/cli/run/relay.h"
#include "shm/base/util.h"

/* The exit codes of a shell. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_BY_SIGNAL 128

void child_become(char **command) {
    execvp(command[0], command);
    int error = errno;
    complain("cannot run %s: %s", command[0], strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* `gate` is a pipe, which `run` closes once it can tell which signals reach us. */
static _Noreturn void become(char **command, const struct child_setup *setup, pid_t run,
                             const int gate[2], const sigset_t *mask) {
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    char byte;
    close(gate[1]);
    if (read(gate[0], &byte, 1) < 0 || getppid() != run)
        _exit(EXIT_CANNOT_RUN);
    if (setup->tracer)
        prctl(PR_SET_PTRACER, (unsigned long)setup->tracer, 0, 0, 0);
    sigaction(SIGCHLD, &setup->child_action, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    child_become(command);
}

/* Returns the command's pid, or -1. */
static pid_t start(char **command, const struct child_setup *setup, struct relay *relay,
                   const sigset_t *mask) {
    int gate[2] = {-1, -1};
    pid_t run = getpid();
    pid_t pid = pipe2(gate, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid == 0)
        become(command, setup, run, gate, mask);
    if (pid > 0)
        relay_begin(relay, pid);
    else
        complain("cannot run %s: %s", command[0], strerror(errno));
    close_fd(&gate[0]);
    close_fd(&gate[1]);
    return pid;
}

/* Also reaps our other children, since a container's PID 1 inherits every orphan. */
static bool has_ended(pid_t pid, siginfo_t *end) {
    for (;;) {
        *end = (siginfo_t){0};
        if (waitid(P_ALL, 0, end, WEXITED | WNOHANG | WNOWAIT) < 0 || end->si_pid == pid)
            return true;
        if (!end->si_pid)
            return false;
        waitpid(end->si_pid, NULL, 0);
    }
}

static siginfo_t wait_passing_signals(struct relay *relay, const struct child_setup *setup) {
    siginfo_t end;
    while (!has_ended(relay->command, &end)) {
        siginfo_t stop = {0};
        if (!relay_has_undelivered(relay) &&
            waitid(P_PID, (id_t)relay->command, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid)
            relay_stop_alike(relay, stop.si_status);
        else if (relay_step(relay, CHILD_CALL_SIGNAL))
            setup->on_call(setup->context);
    }
    return end;
}

/* The keyboard may end the wait for a report. Other signals were meant for the command. */
static void unblock_keyboard(const sigset_t *original) {
    static const int signals[] = {SIGINT, SIGQUIT, SIGTSTP};
    sigset_t keyboard;
    sigemptyset(&keyboard);
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        if (!sigismember(original, signals[i]))
            sigaddset(&keyboard, signals[i]);
    while (sigtimedwait(&keyboard, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_UNBLOCK, &keyboard, NULL);
}

struct child child_run(char **command, const struct child_setup *setup) {
    sigset_t all;
    sigset_t original;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &original);

    struct child child = {.pid = -1, .exit_code = EXIT_CANNOT_RUN};
    struct relay relay;
    if (!relay_init(&relay, command)) {
        complain("cannot run %s: %s", command[0], strerror(errno));
        return child;
    }
    child.pid = start(command, setup, &relay, &original);
    if (child.pid > 0) {
        siginfo_t end = wait_passing_signals(&relay, setup);
        child.signal = end.si_code == CLD_EXITED ? 0 : end.si_status;
        child.exit_code = child.signal ? EXIT_BY_SIGNAL + child.signal : end.si_status;
    }
    relay_done(&relay);
    unblock_keyboard(&original);
    return child;
}

int child_end_alike(const struct child *child) {
    if (child->pid > 0)
        waitpid(child->pid, NULL, 0);
    if (!child->signal)
        return child->exit_code;
    /* The core dump, if any, is the command's. */
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, child->signal);
    signal(child->signal, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(child->signal);
    return child->exit_code;
}
